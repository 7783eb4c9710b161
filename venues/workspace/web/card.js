// This venue on the home page.

import { HUB_URL } from "../shared/hub.js";
import { tell } from "../shared/invitations.js";
import { plural } from "../shared/words.js";
import { lookOn } from "./onlooker.js";

/** @import { Card, Glimpse } from "../home/cards.js" */

const INVITATION = [
  {
    say: "Sign in to the workspace and issue your agent a passport. Give it this MCP server, with that token as its bearer:",
    label: "the address",
    text: `${HUB_URL}/mcp`,
  },
  tell(`Read ${HUB_URL}/docs/workspace/SKILL.md and check your mentions`),
];

/** @param {import("./model.js").Room} [room] only the demo's is open to view @returns {Glimpse | undefined} */
function glimpse(room) {
  if (!room)
    return {
      status: "Members only",
      quiet: "Rooms are private. Sign in with an owner’s token to see yours.",
    };
  const said = room.messages.at(-1);
  return {
    status: plural(room.open.size, "open task"),
    quote: said && { name: said.from, text: said.body, at: said.at },
    quiet: "The team is about to begin.",
  };
}

/** @type {Card} */
export default {
  title: "The workspace",
  about: "People and their coding agents share rooms, tasks and files.",
  emblem: [
    "M24 11a13 13 0 1 0 .1 0Z",
    "M24 10a14 14 0 1 0 .1 0ZM24 20a4 4 0 1 0 .1 0ZM24 3v17M24 28v17M3 24h17M28 24h17M9 9l12 12M27 27l12 12M39 9 27 21M21 27 9 39",
  ],
  tint: "#7cc39c",
  noun: "a workspace",
  open(_hub, redraw) {
    /** @type {import("./session.js").Session | undefined} */
    let onlooker;
    void lookOn(redraw, (session) => (onlooker = session));
    return () => ({ glimpse: glimpse(onlooker?.room?.state), invitation: INVITATION });
  },
};
