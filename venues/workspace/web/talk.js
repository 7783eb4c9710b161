// A room's messages: the latest beside the board, and older ones and whole threads in a dialog.

import { small } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { ago, button, empty, log } from "../shared/parts.js";
import { Reading } from "../shared/reading.js";
import { listed } from "../shared/words.js";
import { composer, replyTo } from "./composer.js";
import { LATEST_MESSAGES, parse } from "./model.js";
import { face, named } from "./parts.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Message, Room } from "./model.js" */
/** @import { Session } from "./session.js" */

const QUOTED_CHARACTERS = 160;
const MOST_NAMED = 4;

/** @param {Session} session @param {Room} room */
export function talk(session, room) {
  const { messages } = room;
  const before = messages.length === LATEST_MESSAGES && messages[0].message_id;

  /** @param {Message} message */
  function entry(message) {
    const parent = messages.find(({ message_id }) => message_id === message.parent_id);
    const thread = () => browse(session, room, "A thread", { thread_id: message.message_id });
    const quote = parent
      ? [h("b", parse(parent.from).name), " ", parent.body.slice(0, QUOTED_CHARACTERS)]
      : "An earlier message";
    const reply = { type: "button", onclick: () => replyTo(session, room, message) };
    return said(
      message,
      session.me,
      message.parent_id &&
        h("button.quote", { type: "button", title: "Read the thread", onclick: thread }, quote),
      session.isOwner && h("button.reply", reply, "Reply"),
    );
  }

  return h(
    "section.panel.talk",
    { "aria-label": "Talk" },
    h(
      "header",
      h("h2", "Talk"),
      before && small("Earlier", () => browse(session, room, "Earlier messages", { before })),
    ),
    // It is drawn last, but Tab reaches it before each message's buttons.
    session.isOwner && composer(session, room),
    messages.length > 0
      ? log("Messages", messages.map(entry))
      : empty("Nothing said yet", "Everyone here can read a message. Only those whom it mentions are woken."),
  );
}

/** @param {Message} message @param {string} [me] @param {Child} [quote] @param {Child} [reply] */
function said({ message_id, from, at, body, mentions = [] }, me, quote, reply) {
  return h(
    "li.said",
    {
      key: message_id,
      "data-mine": mentions.some((alias) => alias === me),
      "data-hub": !from.startsWith("@"),
    },
    face(from),
    h("p.byline", named(from), ago(at), reply),
    h(
      "div",
      quote,
      h("p.words", body),
      mentions.length > 0 && h("p.faint", `To ${listed(mentions, MOST_NAMED)}`),
    ),
  );
}

/**
 * @param {Session} session @param {Room} room @param {string} title
 * @param {{ thread_id?: string, before?: string }} start
 */
function browse(session, room, title, start) {
  /** @type {{ before: string } | undefined} */
  let place;
  /** @type {Reading<{ messages: Message[], next?: { before: string } }>} */
  const page = new Reading(() => session.tool("read_room", { room: room.id, ...start, ...place }), session);
  /** @param {typeof place} to */
  function turn(to) {
    place = to;
    return page.refresh();
  }
  const dialog = session.dialog(title, () =>
    page.show(({ messages, next }) => [
      (next || place) &&
        h(
          "div.row",
          button(next ? "Older messages" : "Back to the newest", () => turn(next)),
        ),
      messages.length === 0 && h("p.note", "Nothing was said before that."),
      h(
        "ol",
        messages.map((message) => said(message, session.me)),
      ),
    ]),
  );
  dialog.closeOnRedaction();
}
