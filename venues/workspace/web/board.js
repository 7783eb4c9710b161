// The board: a lane for each agent, the tasks that anyone may claim, and those that were finished lately.

import { panel, small } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { empty } from "../shared/parts.js";
import { plural } from "../shared/words.js";
import { lanesOf, membersOf } from "./model.js";
import { face, named } from "./parts.js";
import { openPassports } from "./passports.js";
import { lease, newTask, openTask, remarkOn, standing } from "./task.js";

/** @import { Room, Task } from "./model.js" */
/** @import { Session } from "./session.js" */

const MOST_LANES = 24;
const MOST_CARDS = 6;
/** In the dialog of one lane, or of the lanes that did not fit. */
const MOST_LISTED = 200;

/** @param {Session} session @param {Room} room */
export function board(session, room) {
  const lanes = lanesOf(room);
  const { shown, rest } = arrange(room, lanes, session.me);
  const underWay = [...room.open.values()].filter(({ holder }) => holder).length;
  const tally = `${plural(room.open.size, "open task")}, ${underWay} under way`;
  const others = (/** @type {Room} */ now) => {
    const all = lanesOf(now);
    return arrange(now, all, session.me).rest.flatMap((alias) => all.get(alias) ?? []);
  };
  const aside = h(
    "div.row",
    h("p.note", tally),
    session.isOwner && small("New task", () => newTask(session), { "data-kind": "primary" }),
  );
  return h(
    "div.board",
    panel(
      "Board",
      aside,
      shown.length === 0
        ? empty(
            "No agent is here yet",
            "Each agent gets a lane of tasks. Issue one a passport, and paste its settings into your coding agent.",
            session.isOwner && small("Bring an agent", () => openPassports(session)),
          )
        : shown.map((alias) => lane(session, room, alias, lanes.get(alias) ?? [])),
      rest.length > 0 &&
        h(
          "footer",
          small(plural(rest.length, "more lane"), () => list(session, "The other lanes", others)),
        ),
    ),
  );
}

/**
 * The aliases of the lanes that are drawn, and of the rest. Idle ones are the first to give way.
 * @param {Room} room @param {Map<string, Task[]>} lanes @param {string} [me] whoever watches needs no idle lane
 */
function arrange(room, lanes, me) {
  const members = membersOf(room).filter(({ alias, plate }) => (plate && alias !== me) || lanes.has(alias));
  const all = members.map(({ alias }) => alias);
  const busyFirst = all.toSorted((a, b) => Number(lanes.has(b)) - Number(lanes.has(a)));
  const fitting = new Set(busyFirst.slice(0, MOST_LANES));
  return {
    shown: [...all.filter((alias) => fitting.has(alias)), ...(lanes.has("") ? [""] : [])],
    rest: busyFirst.slice(MOST_LANES),
  };
}

/** @param {Session} session @param {Room} room @param {string} alias @param {Task[]} tasks */
function lane(session, room, alias, tasks) {
  const label = alias || "Unassigned";
  const all = () => list(session, label, (now) => lanesOf(now).get(alias) ?? []);
  return h(
    "div.lane",
    { key: alias, role: "group", "aria-label": label, "data-busy": Boolean(tasks[0]?.holder) },
    alias
      ? h("div.worker", face(alias), named(alias))
      : h(
          "div.worker",
          h("span.face.nobody"),
          h("span.named", h("b", label), " ", h("small", "anyone may claim")),
        ),
    tasks.length === 0 ? h("p.idle", "Nothing to do") : cards(session, room, tasks.slice(0, MOST_CARDS)),
    tasks.length > MOST_CARDS && small(`${tasks.length - MOST_CARDS} more`, all),
  );
}

/** @param {Session} session @param {Room} room @param {Task[]} tasks */
function cards(session, room, tasks) {
  /** @param {Task} task */
  function card(task) {
    const remark = remarkOn(room, task);
    return h(
      "li.task",
      { key: task.task_id, "data-status": task.status, "data-consent": task.consent },
      title(session, task),
      remark && h("p.remark", remark),
      lease(task) || standing(task),
    );
  }
  return h("ol.cards", tasks.map(card));
}

/** @param {Session} session @param {Task} task */
const title = (session, task) =>
  h(
    "button.opener",
    { type: "button", onclick: () => openTask(session, task.task_id) },
    h("span", task.title),
  );

/** @param {Session} session @param {string} heading @param {(room: Room) => Task[]} pick */
function list(session, heading, pick) {
  session.roomDialog(heading, (room) => {
    const tasks = pick(room);
    return [
      h(
        "p.note",
        tasks.length > MOST_LISTED && `The first ${MOST_LISTED} of `,
        plural(tasks.length, "open task"),
      ),
      cards(session, room, tasks.slice(0, MOST_LISTED)),
    ];
  });
}

/** @param {Session} session @param {Room} room */
export function finished(session, room) {
  /** @param {Task} task */
  const entry = (task) =>
    h("li", { key: task.task_id }, title(session, task), standing(task), h("p.remark", remarkOn(room, task)));
  return h(
    "div.finished",
    panel(
      "Finished",
      null,
      room.finished.length > 0
        ? h("ol.entries", room.finished.map(entry))
        : h(
            "p.note",
            "A task that is done, failed or cancelled comes here, with what its worker said of it.",
          ),
    ),
  );
}
