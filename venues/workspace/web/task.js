// One task: where it stands, its lease, and what an owner can do with it.

import { badge, choice, confirm, line, small } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { ago, field, form } from "../shared/parts.js";
import { listed, spelled } from "../shared/words.js";
import { openFile } from "./files.js";
import { deciderOf, isOver, membersOf, taskOf } from "./model.js";
import { action, facts } from "./parts.js";

/** @import { Room, Task } from "./model.js" */
/** @import { Session } from "./session.js" */

const MOST_NAMED = 2;
/** A lease with less of its term left than this is drawn as about to lapse. */
const LOW = 0.2;

/** @param {Task} task */
export function standing(task) {
  if (deciderOf(task)) return badge("Needs consent", "warn");
  if (task.status === "todo") {
    if (task.consent === "rejected") return badge("Rejected", "bad");
    return badge(task.waiting_on ? "Waiting" : "Ready");
  }
  const moods = /** @type {const} */ ({ doing: "good", done: "good", blocked: "bad", failed: "bad" });
  return badge(spelled(task.status), task.status === "cancelled" ? undefined : moods[task.status]);
}

/**
 * The line that best says why a task stands as it does.
 * @param {Room} room @param {Task} task
 */
export function remarkOn(room, task) {
  const { status, record, rejection, waiting_on } = task;
  if (deciderOf(task)) return `Up to ${deciderOf(task)}`;
  if (rejection) return [rejection.by, rejection.reason].filter(Boolean).join(": ");
  if (status === "todo") return waiting_on && `After ${listed(titlesOf(room, waiting_on), MOST_NAMED)}`;
  return record?.reason ?? record?.summary;
}

/** @param {Room} room @param {string[]} ids */
const titlesOf = (room, ids) => ids.map((id) => `“${taskOf(room, id)?.title ?? id}”`);

/**
 * The time that its holder has left. The hub ends a lease, not this clock.
 * @param {Task} task
 */
export function lease({ lease_expires_at: until, lease_seconds: term }) {
  if (!until || !term) return undefined;
  const left = Math.min(Math.max(Math.ceil((Date.parse(until) - Date.now()) / 1000), 0), term);
  const [hours, minutes, seconds] = [left / 3600, (left / 60) % 60, left % 60].map(Math.floor);
  const clock = [...(hours ? [hours] : []), minutes, seconds].map((part, place) =>
    String(part).padStart(place ? 2 : 1, "0"),
  );
  return h(
    "p.lease",
    h("span.gauge", {
      "data-passing": true,
      "data-low": left < term * LOW,
      style: { "--left": left / term },
    }),
    h("time", { datetime: until, title: "Left of its lease" }, `${clock.join(":")} left`),
  );
}

/**
 * Accepting and rejecting apply to the wording that is shown.
 * @param {Session} session @param {Task} task
 */
export function decision(session, { task_id, revision, assignee }) {
  const read = { task_id, if_revision: revision };
  const question = {
    title: "Reject this task?",
    warning: `It goes back to whoever assigned it, and ${assignee} is not woken.`,
    action: "Reject it",
    fields: line(field("Reason, if you care to give one", { name: "reason", maxlength: 500 })),
  };
  return [
    action("Accept", () => session.tool("accept_task", read), "primary"),
    small("Reject", () =>
      confirm(question, ({ reason }) => session.tool("reject_task", { ...read, reason })),
    ),
  ];
}

/** @param {Room} room @param {string} [chosen] */
function assignees(room, chosen = "") {
  const aliases = membersOf(room).map(({ alias }) => /** @type {[string, string]} */ ([alias, alias]));
  return choice("Assignee", "assignee", [["", "Anyone may claim it"], ...aliases], chosen);
}

/** @param {Session} session */
export function newTask(session) {
  const dialog = session.roomDialog("New task", (room) =>
    form(
      "Put it on the board",
      ({ assignee, ...wording }) =>
        session
          .tool("create_task", { room: room.id, ...wording, assignee: assignee || undefined })
          .then(dialog.close),
      line(field("Title", { name: "title", maxlength: 200, autofocus: true })),
      line(field("Done when", { name: "definition_of_done", required: true, rows: 4 }, "textarea")),
      assignees(room),
    ),
  );
}

/** @param {Session} session @param {string} id */
export function openTask(session, id) {
  session.roomDialog("Task", (room) => {
    const task = taskOf(room, id);
    if (!task) return h("p.note", "This task is over, and has left the board.");
    const { record, rejection, holder, instance_id } = task;
    const references = new Set([record?.result_ref ?? [], record?.artifacts ?? []].flat());
    return [
      h("h3.words", task.title),
      h("div.row", standing(task), lease(task)),
      facts({
        "Done when": h("p.words", task.definition_of_done),
        Paths: task.paths?.map((path) => h("code.chip", path)),
        "Waits for": task.waiting_on && titlesOf(room, task.waiting_on).join(", "),
        "Rejected by": rejection && [rejection.by, rejection.reason].filter(Boolean).join(": "),
        "Held by": holder && [holder, instance_id].filter(Boolean).join("#"),
        "Assigned to": task.assignee && `${task.assignee}, by ${task.assigned_by}`,
        "Written by": [task.created_by, " ", ago(task.created_at)],
        Summary: record?.summary,
        Reason: record?.reason,
        Results: references.size > 0 && [...references].map((each) => reference(session, room, each)),
        Next: record?.next,
        Id: h("code", id),
      }),
      session.isOwner && controls(session, room, task),
    ];
  });
}

/** @param {Session} session @param {Room} room @param {string} text such as `file:PATH#L3` */
function reference(session, room, text) {
  const file = room.files.get(/^file:([^#]*)/i.exec(text)?.[1].toLowerCase() ?? "");
  return file ? small(file.path, () => openFile(session, room, file.path)) : h("code.chip", text);
}

/** @param {Session} session @param {Room} room @param {Task} task */
function controls(session, room, task) {
  const { task_id } = task;
  const turn = (/** @type {string} */ status) => () => session.tool("update_task", { task_id, status });
  return [
    !isOver(task) &&
      !task.holder &&
      form(
        "Assign",
        ({ assignee }) => session.tool("assign_task", { task_id, assignee: assignee || undefined }),
        assignees(room, task.assignee),
      ),
    h(
      "div.row",
      deciderOf(task) === session.me && decision(session, task),
      (isOver(task) || task.status === "blocked") && action("Reopen", turn("todo")),
      !isOver(task) && action("Cancel the task", turn("cancelled")),
    ),
  ];
}
