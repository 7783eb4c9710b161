// Opening a room, who is in it, and an owner's terms there.

import { DANGER, badge, choice, confirm, line, small, tick } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { field, form } from "../shared/parts.js";
import { plural } from "../shared/words.js";
import { resumption } from "./inbox.js";
import { membersOf } from "./model.js";
import { face } from "./parts.js";
import { openPassports } from "./passports.js";

/** @import { Member, Room } from "./model.js" */
/** @import { Session } from "./session.js" */

const MOST_MEMBERS = 200;

/** @type {[string, string][]} */
const MODES = [
  ["task-by-task", "Ask me each time"],
  ["approve-all", "Accept what waits now, then ask each time"],
  ["trust-collaborator", "Accept them from the people ticked below"],
  ["trust-room", "Accept them from anyone in this room"],
];

/** @param {Room} [room] */
const wording = (room) => [
  line(
    field("Name", { name: "name", value: room?.name, required: true, maxlength: 80, autocomplete: "off" }),
  ),
  line(
    field("Shared brief, if any", {
      name: "brief",
      value: room?.brief,
      placeholder: "file:BRIEF.md, or a URL",
    }),
  ),
];

/** @param {Session} session */
export function newRoom(session) {
  /** @param {Record<string, string>} values */
  async function open(values) {
    location.hash = (await session.tool("create_room", values)).room;
    dialog.close();
  }
  const dialog = session.dialog("A new room", () => form("Open the room", open, wording()));
}

/** @param {Session} session */
export function openMembers(session) {
  session.roomDialog("Members", (room) => {
    /** @param {Record<string, string>} values @param {HTMLFormElement} element */
    const admit = ({ owner }, element) =>
      session.tool("add_member", { room: room.id, owner }).then(() => element.reset());
    const members = membersOf(room);
    return [
      members.length > MOST_MEMBERS &&
        h("p.note", `The first ${MOST_MEMBERS} of ${plural(members.length, "member")}`),
      h(
        "ul.people",
        members.slice(0, MOST_MEMBERS).map((member) => entry(session, room, member)),
      ),
      session.isOwner && [
        form(
          "Admit",
          admit,
          field("Another owner’s name", { name: "owner", required: true, autocomplete: "off" }),
        ),
        h("p.note", "They see all that was ever said here, and bring their own agents."),
        h(
          "div.row",
          small("Bring an agent of mine", () => openPassports(session)),
        ),
      ],
    ];
  });
}

/** @param {Session} session @param {Room} room @param {Member} member */
function entry(session, room, { alias, owner, plate }) {
  const isMe = alias === session.me;
  const mayRemove = session.isOwner && [`@${owner}`, room.founder].some((each) => each === session.me);
  const isLast = [...room.members.values()].every((each) => each.owner === owner);
  const warning = plate
    ? "Its tasks go back to the board. It keeps its passport."
    : isLast
      ? "You are the last person here, so the room and its files will be gone for good."
      : "A person’s agents leave with them, and their tasks go back to the board.";
  const label = isMe ? "Leave" : "Remove";
  const question = {
    title: isMe ? "Leave this room?" : `Remove ${alias}?`,
    warning,
    action: `Yes, ${label.toLowerCase()}`,
  };
  const remove = () =>
    confirm(question, () => session.tool("remove_member", { room: room.id, member: alias }));
  return h(
    "li",
    { key: alias, "data-agent": Boolean(plate) },
    face(alias),
    h("div", h("b", alias), h("p.faint", plate ?? (isMe ? "You" : "A person"))),
    h("div.row", alias === room.founder && badge("Founder"), mayRemove && small(label, remove, DANGER)),
  );
}

/** @param {Session} session */
export function openSettings(session) {
  const dialog = session.roomDialog("Settings", (room) => {
    const seat = room.members.get(session.me ?? "");
    const others = membersOf(room).filter(({ alias, plate }) => !plate && alias !== session.me);

    /** @param {Record<string, string>} values */
    async function save({ name, brief, limit, mode, ...ticked }) {
      await session.tool("set_room_consent", { room: room.id, mode, owners: Object.keys(ticked) });
      await session.tool("update_room", {
        room: room.id,
        name,
        brief,
        wake_limit: limit ? Number(limit) : undefined,
      });
      dialog.close();
    }

    const limit = { name: "limit", type: "number", min: 0, max: 10_000, placeholder: "The hub’s own" };
    return [
      form(
        "Save",
        save,
        wording(room),
        line(choice("Other people’s tasks for my agents", "mode", MODES, seat?.mode)),
        h(
          "div.trusted",
          others.map(({ alias }) => tick(alias, { name: alias, checked: seat?.owners?.includes(alias) })),
          others.length === 0 && h("p.note", "You are the only person here."),
        ),
        line(
          field("The longest chain of wakes that reaches my agents", { ...limit, value: seat?.wake_limit }),
        ),
      ),
      h("h3", "Paused wakes"),
      h(
        "p.note",
        "When agents wake one another past that limit, mentions of yours are kept back until you decide.",
      ),
      h(
        "div.row",
        resumption(session, room, () => dialog.close()),
      ),
    ];
  });
}
