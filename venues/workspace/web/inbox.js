// What waits for an owner: decisions above the board, and every mention in a dialog.

import { badge } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { ago, button, empty } from "../shared/parts.js";
import { plural } from "../shared/words.js";
import { deciderOf, openTasksOf } from "./model.js";
import { action, face, named } from "./parts.js";
import { decision } from "./task.js";

/** @import { Inbox, Mention, Room, Task } from "./model.js" */
/** @import { Session } from "./session.js" */

const MOST_CONSENTS = 3;
const MOST_MENTIONS = 50;
/** As many as `ack_mentions` takes. */
const MOST_ACKS = 1000;
const STOPPED = "wake_chain_stopped";

/** @type {Record<string, [string, ("warn" | "bad")?]>} */
const KINDS = {
  message: ["Mention"],
  assignment: ["Task for you"],
  report: ["Report"],
  consent: ["Needs consent", "warn"],
  [STOPPED]: ["Wakes paused", "bad"],
  stuck: ["Stuck", "bad"],
  waiting: ["Waits for your agent", "warn"],
};

/**
 * Consents are read from the board, since their mentions can be acknowledged without a decision.
 * @param {Session} session @param {Inbox} inbox @param {Room} room
 */
export function questions(session, inbox, room) {
  const asked = openTasksOf(room).filter((task) => deciderOf(task) === session.me);
  const stopped = [...inbox.mentions.values()].find((each) => each.kind === STOPPED && each.room === room.id);
  const more = asked.length - MOST_CONSENTS;
  return h(
    "section.questions",
    { "aria-label": "For you to decide", "aria-live": "polite" },
    stopped &&
      h(
        "div.question",
        { "data-kind": "stopped" },
        h("div", h("p.eyebrow", "Wakes are paused"), h("p", stopped.excerpt)),
        h("div.row", resumption(session, room)),
      ),
    asked.slice(0, MOST_CONSENTS).map((task) => consent(session, task)),
    more > 0 &&
      h("p.note", `After these, ${plural(more, "more task waits", "more tasks wait")} for your consent.`),
  );
}

/** @param {Session} session @param {Room} room @param {() => void} [done] */
export const resumption = (session, { id: room }, done) => [
  action("Resume wakes", () => session.tool("resume_wakes", { room }).then(done), "primary"),
  action("Discard paused messages", () => session.tool("resume_wakes", { room, discard: true }).then(done)),
];

/** @param {Session} session @param {Task} task */
function consent(session, task) {
  const { created_by, assigned_by, paths } = task;
  const from =
    created_by === assigned_by
      ? `From ${created_by}`
      : `Written by ${created_by}, assigned by ${assigned_by}`;
  return h(
    "div.question",
    { key: `${task.task_id} ${task.revision}` },
    h(
      "div",
      h("p.eyebrow", `May ${task.assignee} take this?`),
      h("h3.words", task.title),
      h("p.terms", "Done when: ", task.definition_of_done),
      h("p.faint", from, paths && ` · touches ${paths.join(", ")}`),
    ),
    h("div.row", decision(session, task)),
  );
}

/** @param {Session} session @param {Inbox} inbox */
export const inboxButton = (session, { mentions }) =>
  button(["Inbox", mentions.size > 0 && h("span.count", mentions.size)], () => openInbox(session), {
    "data-size": "small",
  });

/** A decision stays until it is made. @param {Mention} mention */
const isDismissible = ({ kind }) => kind !== "consent" && kind !== STOPPED;

/** @param {Session} session */
function openInbox(session) {
  /** @param {Mention[]} mentions */
  const dismiss = (mentions) => () =>
    session.tool("ack_mentions", {
      mention_ids: mentions.slice(0, MOST_ACKS).map((each) => each.mention_id),
    });

  /** @param {Mention} mention */
  function entry(mention) {
    const [label, mood] = KINDS[mention.kind] ?? [mention.kind];
    const room = session.inbox.state?.rooms.get(mention.room);
    return h(
      "li.said",
      { key: mention.mention_id },
      face(mention.from),
      h("p.byline", named(mention.from), badge(label, mood), ago(mention.at)),
      h("p.words", mention.excerpt),
      h(
        "div.row",
        h("a", { href: `#${mention.room}`, onclick: () => dialog.close() }, "In ", h("bdi", room)),
        isDismissible(mention) && action("Dismiss", dismiss([mention])),
      ),
    );
  }

  const dialog = session.dialog("Inbox", () => {
    const all = [...(session.inbox.state?.mentions.values() ?? [])].toReversed();
    if (all.length === 0)
      return empty(
        "Nothing waits for you",
        "Mentions, reports on your tasks and requests for consent come here.",
      );
    const count = [
      all.length > MOST_MENTIONS && `The newest ${MOST_MENTIONS} of `,
      plural(all.length, "mention"),
    ];
    return [
      h(
        "div.row.spread",
        h("p.note", count),
        all.some(isDismissible) && action("Dismiss all", dismiss(all.filter(isDismissible))),
      ),
      h("ol.mentions", all.slice(0, MOST_MENTIONS).map(entry)),
    ];
  });
}
