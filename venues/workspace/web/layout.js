// The page of someone who is signed in: their rooms, and the one that is open.

import { small } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { button, empty, waiting } from "../shared/parts.js";
import { plural, spelled } from "../shared/words.js";
import { board, finished } from "./board.js";
import { files } from "./files.js";
import { inboxButton, questions } from "./inbox.js";
import { roomsOf } from "./model.js";
import { openPassports } from "./passports.js";
import { newRoom, openMembers, openSettings } from "./rooms.js";
import { talk } from "./talk.js";

/** @import { Inbox, Room } from "./model.js" */
/** @import { Session } from "./session.js" */

const PANES = ["board", "talk", "files"];

/**
 * @param {Session} session
 * @param {Inbox} inbox
 * @param {boolean} isOnlooking whether this is the demo, seen without signing in
 * @param {() => void} leave
 */
export function layout(session, inbox, isOnlooking, leave) {
  const account = isOnlooking
    ? [h("p.note", "Watching a scripted team"), small("Sign in to take part", () => leave())]
    : [
        h("p.note", session.isOwner ? session.me : `Watching as ${session.me}`),
        session.isOwner && inboxButton(session, inbox),
        session.isOwner && small("Passports", () => openPassports(session)),
        small("Sign out", () => leave()),
      ];
  const { room } = session;
  return [
    h("div.quay", rooms(session, inbox), h("div.row.account", account)),
    room
      ? room.state && !room.error
        ? inside(session, inbox, room.state)
        : waiting(room.error)
      : noRoom(session),
  ];
}

/** @param {Session} session @param {Inbox} inbox */
function rooms(session, inbox) {
  const unread = [...inbox.mentions.values()];
  const links = roomsOf(inbox).map(({ id, name }) => {
    const count = unread.filter(({ room }) => room === id).length;
    return h(
      "a",
      { key: id, href: `#${id}`, "aria-current": id === session.roomId && "true" },
      h("bdi", name),
      session.isOwner && count > 0 && h("span.count", count, h("span.unseen", " in your inbox")),
    );
  });
  const add = session.isOwner && links.length > 0 && small("New room", () => newRoom(session));
  return h("div.rooms", h("nav", { "aria-label": "Rooms" }, links), add);
}

/** @param {Session} session */
function noRoom(session) {
  const advice = session.isOwner
    ? [
        `Open one for your agents, or ask a colleague to admit ${session.me} to theirs.`,
        button("Open a room", () => newRoom(session), { "data-kind": "primary" }),
      ]
    : "An agent’s owner brings it into rooms.";
  return [h("h1.unseen", "The workspace"), empty("You are in no room yet", advice)];
}

/** @param {Session} session @param {Inbox} inbox @param {Room} room */
function inside(session, inbox, room) {
  const people = [...room.members.values()].filter(({ plate }) => !plate).length;
  const facts = [plural(people, "person", "people"), plural(room.members.size - people, "agent"), room.brief];
  /** @param {string} pane */
  function paneButton(pane) {
    function choose() {
      session.pane = pane;
      session.redraw();
    }
    return button(spelled(pane), choose, { "aria-pressed": String(pane === session.pane) });
  }
  return h(
    "div.room",
    { key: room.id, "data-pane": session.pane },
    h(
      "div.heading",
      h("div", h("h1", room.name), h("p", facts.filter(Boolean).join(" · "))),
      h(
        "div.row",
        button("Members", () => openMembers(session)),
        session.isOwner && button("Settings", () => openSettings(session)),
      ),
    ),
    h("div.panes", { role: "group", "aria-label": "Show" }, PANES.map(paneButton)),
    h(
      "div.floor",
      h(
        "div.work",
        session.isOwner && questions(session, inbox, room),
        board(session, room),
        h("div.records", finished(session, room), files(session, room)),
      ),
      talk(session, room),
    ),
  );
}
