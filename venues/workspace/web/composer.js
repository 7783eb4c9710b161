// Writing a message, with completion of mentions. It says whom sending would wake, since each wake costs money.

import { small } from "../shared/desk.js";
import { find, h } from "../shared/dom.js";
import { form } from "../shared/parts.js";
import { listed } from "../shared/words.js";
import { mentionsIn, suggestionsFor } from "./mentions.js";
import { membersOf } from "./model.js";
import { face, named } from "./parts.js";

/** @import { Message, Room } from "./model.js" */
/** @import { Session } from "./session.js" */

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {number} caret where completion looks back from; 0 while it is dismissed
 * @property {number} chosen the suggestion that Enter takes
 * @property {{ id: string, from: string }} [parent] the message that it answers
 */

const MOST_NAMED = 4;

const box = () => /** @type {HTMLTextAreaElement} */ (find(".composer textarea"));

/** @param {Session} session @param {Room} room */
function draftOf({ drafts }, { id }) {
  const draft = drafts.get(id) ?? { text: "", caret: 0, chosen: 0 };
  drafts.set(id, draft);
  return draft;
}

/** Takes in what the box now holds. @param {Session} session @param {Draft} draft */
function sync(session, draft) {
  Object.assign(draft, { text: box().value, caret: box().selectionEnd, chosen: 0 });
  session.redraw();
}

/** @param {Session} session @param {Room} room @param {Message} message */
export function replyTo(session, room, { message_id, from }) {
  const draft = draftOf(session, room);
  draft.parent = { id: message_id, from };
  if (!draft.text.trim() && from !== session.me && room.members.has(from)) box().value = `${from} `;
  box().focus();
  sync(session, draft);
}

/** @param {Session} session @param {Room} room */
export function composer(session, room) {
  const [draft, members] = [draftOf(session, room), membersOf(room)];
  // Keys can come faster than drawings, so each handler asks again.
  const suggest = () => suggestionsFor(draft.text.slice(0, draft.caret), members, session.me);

  /** @param {Partial<Draft>} changes */
  function change(changes) {
    Object.assign(draft, changes);
    session.redraw();
  }

  /** @param {string} alias */
  function complete(alias) {
    box().setRangeText(`${alias} `, suggest().start, draft.caret, "end");
    sync(session, draft);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.isComposing || event.shiftKey) return;
    if (box().selectionEnd !== draft.caret) draft.caret = 0;
    const { aliases } = suggest();
    const step = { ArrowDown: 1, ArrowUp: aliases.length - 1 }[event.key];
    if (aliases.length === 0) {
      if (event.key === "Escape") change({ parent: undefined });
      if (event.key !== "Enter") return;
      box().form?.requestSubmit();
    } else if (step !== undefined) change({ chosen: (draft.chosen + step) % aliases.length });
    else if (event.key === "Enter" || event.key === "Tab") complete(aliases[draft.chosen] ?? aliases[0]);
    else if (event.key === "Escape") change({ caret: 0 });
    else return;
    event.preventDefault();
  }

  /** @param {unknown} _ @param {HTMLFormElement} element */
  async function send(_, element) {
    const { text: body, parent } = draft;
    if (!body.trim()) return;
    const mentions = mentionsIn(body, members, session.me);
    await session.tool("send_message", { room: room.id, body, mentions, parent_id: parent?.id });
    // What was typed meanwhile stays.
    const text = draft.text.startsWith(body) ? draft.text.slice(body.length) : draft.text;
    change({ text, caret: 0, parent: draft.parent === parent ? undefined : draft.parent });
    // Another room may have been opened meanwhile.
    if (session.roomId === room.id) box().value = text;
    element.closest(".talk")?.querySelector(".log")?.scrollTo(0, 0);
  }

  const { aliases } = suggest();
  const option = (/** @type {string} */ alias, /** @type {number} */ place) =>
    h(
      "li",
      {
        key: alias,
        id: `suggestion-${place}`,
        role: "option",
        "aria-selected": String(place === draft.chosen),
        // The box keeps the focus.
        onmousedown: (/** @type {Event} */ event) => event.preventDefault(),
        onclick: () => complete(alias),
      },
      face(alias),
      named(alias),
    );
  const woken = mentionsIn(draft.text, members, session.me);
  const input = {
    rows: 1,
    placeholder: "Write to the room",
    "aria-label": "Message",
    "aria-autocomplete": "list",
    "aria-controls": "suggestions",
    "aria-describedby": "woken",
    "aria-activedescendant": aliases.length > 0 && `suggestion-${draft.chosen}`,
    enterkeyhint: "send",
    oninput: () => sync(session, draft),
    onblur: () => change({ caret: 0 }),
    onkeydown,
  };
  const list = { id: "suggestions", role: "listbox", "aria-label": "Members", hidden: aliases.length === 0 };
  return h(
    "div.composer",
    h("ul.suggestions", list, aliases.map(option)),
    draft.parent &&
      h(
        "p.replying",
        h("span", "Replying to ", named(draft.parent.from)),
        small("Cancel", () => change({ parent: undefined })),
      ),
    form("Send", send, h("textarea", input, draft.text)),
    h(
      "p.faint",
      { id: "woken", "data-wakes": woken.length > 0 },
      woken.length > 0 ? `Wakes ${listed(woken, MOST_NAMED)}` : "Wakes nobody. Type @ to mention someone.",
    ),
  );
}
