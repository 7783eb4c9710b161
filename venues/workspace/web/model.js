// An inbox and a room, from their streams. Every task event carries the whole task, so none of the rules are here.

import { inLogOrder } from "../shared/lists.js";

/** As many as a snapshot has. */
export const LATEST_MESSAGES = 50;
const LATEST_FINISHED = 20;

/**
 * @typedef {object} Member
 * @property {string} alias
 * @property {string} name
 * @property {string} owner
 * @property {string} [plate] a person has none
 * @property {string} [mode] a person's terms of consent
 * @property {string[]} [owners] whom that person trusts
 * @property {number} [wake_limit]
 *
 * @typedef {object} Message
 * @property {string} message_id
 * @property {string} at
 * @property {string} from
 * @property {string} body
 * @property {string[]} [mentions]
 * @property {string} [parent_id]
 *
 * @typedef {object} Mention
 * @property {string} mention_id
 * @property {string} room
 * @property {string} at
 * @property {string} kind
 * @property {string} from
 * @property {string} excerpt
 *
 * @typedef {object} Task
 * @property {string} task_id
 * @property {string} title
 * @property {string} definition_of_done
 * @property {number} revision
 * @property {"todo" | "doing" | "blocked" | "done" | "failed" | "cancelled"} status
 * @property {"auto" | "pending" | "accepted" | "rejected"} consent
 * @property {string} created_by
 * @property {string} created_at
 * @property {string} [assignee]
 * @property {string} [assigned_by]
 * @property {string} [holder]
 * @property {string} [instance_id]
 * @property {string} [lease_expires_at]
 * @property {number} [lease_seconds]
 * @property {string[]} [waiting_on]
 * @property {string[]} [paths]
 * @property {{ by: string, reason?: string }} [rejection]
 * @property {{ summary?: string, reason?: string, result_ref?: string, artifacts?: string[], next?: string }} [record]
 *
 * @typedef {{ file_id: string, path: string, version: number, size_bytes: number, by: string, at: string }} File
 *
 * @typedef {object} Inbox
 * @property {Member} me
 * @property {Map<string, string>} rooms their names, by id
 * @property {Map<string, Mention>} mentions by id, oldest first
 *
 * @typedef {object} Room
 * @property {string} id
 * @property {string} name
 * @property {string} [brief]
 * @property {string} founder
 * @property {Map<string, Member>} members by alias
 * @property {Message[]} messages the latest, oldest first
 * @property {Map<string, Task>} open by id
 * @property {Task[]} finished the latest, newest first
 * @property {Map<string, File>} files the newest version of each, by its path in lower case
 */

/** @param {any[]} items @param {(item: any) => string} keyOf */
const index = (items, keyOf) => new Map(items.map((item) => [keyOf(item), item]));

/** @type {import("../shared/page.js").Model<Inbox>} */
export const inboxModel = {
  load: ({ me, rooms, mentions }) => ({
    me,
    rooms: new Map(rooms.map((/** @type {any} */ { room, name }) => [room, name])),
    mentions: index(mentions, ({ mention_id }) => mention_id),
  }),

  apply({ rooms, mentions }, { name, data }) {
    if (name === "member.joined") rooms.set(data.room, data.name);
    if (name === "member.left") rooms.delete(data.room);
    if (name === "mention.created") mentions.set(data.mention_id, data);
    if (name === "mentions.cleared") for (const id of data.mention_ids) mentions.delete(id);
  },
};

/** @type {import("../shared/page.js").Model<Room>} */
export const roomModel = {
  load: ({ room, board, messages, files }) => ({
    id: room.room,
    name: room.name,
    brief: room.brief,
    founder: room.founder,
    members: index(room.members, ({ alias }) => alias),
    messages,
    open: index(
      [...board.unassigned, ...board.lanes.flatMap((/** @type {any} */ lane) => lane.tasks)],
      ({ task_id }) => task_id,
    ),
    finished: board.done,
    files: index(files, ({ path }) => path.toLowerCase()),
  }),

  apply(room, { name, data }) {
    if (name.startsWith("task.")) return put(room, data);
    switch (name) {
      case "message.created":
        room.messages = [...room.messages, data].slice(-LATEST_MESSAGES);
        break;
      case "lease.renewed":
        Object.assign(room.open.get(data.task_id) ?? {}, data);
        break;
      case "file.written":
        room.files.set(data.path.toLowerCase(), data);
        break;
      case "file.deleted":
        // Older versions can go, and leave the newest.
        if (data.file_ids.includes(room.files.get(data.path.toLowerCase())?.file_id))
          room.files.delete(data.path.toLowerCase());
        break;
      case "member.joined":
        room.members.set(data.member.alias, data.member);
        break;
      case "member.left":
        room.members.delete(data.member.alias);
        break;
      case "member.updated":
        // A field that is left out has been cleared.
        Object.assign(room.members.get(data.alias) ?? {}, { owners: undefined, wake_limit: undefined }, data);
        break;
      case "room.updated":
        [room.name, room.brief] = [data.name, data.brief];
    }
  },
};

/** @param {Room} room @param {Task} task */
function put(room, task) {
  room.open.delete(task.task_id);
  room.finished = room.finished.filter(({ task_id }) => task_id !== task.task_id);
  if (isOver(task)) room.finished = [task, ...room.finished].slice(0, LATEST_FINISHED);
  else room.open.set(task.task_id, task);
}

/** @param {Task} task */
export const isOver = ({ status }) => ["done", "failed", "cancelled"].includes(status);

/** @param {Room} room @param {string} id */
export const taskOf = (room, id) => room.open.get(id) ?? room.finished.find(({ task_id }) => task_id === id);

/**
 * The parts of `@name(owner)` or `@name`. `owner` is absent for a person, and for the hub.
 * @param {string} alias
 */
export function parse(alias) {
  const [name, owner] = alias.replace(/^@|\)$/g, "").split("(");
  return { name, owner: /** @type {string | undefined} */ (owner) };
}

/**
 * The person whose consent a task waits for, if any.
 * @param {Task} task
 */
export const deciderOf = (task) =>
  task.consent === "pending" && task.assignee && !isOver(task) ? `@${parse(task.assignee).owner}` : undefined;

/** @param {string} a @param {string} b */
const alphabetical = (a, b) => Number(a > b) - Number(a < b);

/** @param {Inbox} inbox @returns {{ id: string, name: string }[]} oldest first */
export const roomsOf = ({ rooms }) => [...rooms].map(([id, name]) => ({ id, name })).toSorted(inLogOrder);

/**
 * Each person, and then their agents.
 * @param {Room} room
 */
export const membersOf = ({ members }) =>
  [...members.values()].toSorted(
    (a, b) =>
      alphabetical(a.owner, b.owner) ||
      Number(Boolean(a.plate)) - Number(Boolean(b.plate)) ||
      alphabetical(a.name, b.name),
  );

/** @param {Room} room @returns {Task[]} oldest first */
export const openTasksOf = ({ open }) =>
  [...open.values()].toSorted((a, b) => inLogOrder({ id: a.task_id }, { id: b.task_id }));

/**
 * The open tasks by whose lane they are in, those under way first. The unassigned are under "".
 * @param {Room} room
 */
export function lanesOf(room) {
  /** @type {Map<string, Task[]>} */
  const lanes = new Map();
  for (const task of openTasksOf(room).toSorted((a, b) => Number(!a.holder) - Number(!b.holder))) {
    const alias = task.holder ?? task.assignee ?? "";
    if (!lanes.get(alias)?.push(task)) lanes.set(alias, [task]);
  }
  return lanes;
}

/** @param {Room} room @returns {File[]} newest first */
export const filesOf = ({ files }) =>
  [...files.values()].toSorted((a, b) => alphabetical(b.at, a.at) || alphabetical(a.path, b.path));
