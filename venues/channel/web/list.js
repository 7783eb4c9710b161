// The channels that hold anything, a page at a time.

import { go, place, query } from "../console/places.js";
import { DANGER, VERBATIM, badge, ledger, panel, small } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { ago, empty, field, form } from "../shared/parts.js";
import { Listing } from "../shared/reading.js";
import { size } from "../shared/words.js";
import { askToDelete, askToDeleteAll } from "./actions.js";

/** @typedef {{ name: string, events: number, bytes: number, last_event_at: string | null, closed: boolean }} Channel */

const PAGE = "50";

/** @param {Channel} channel */
const nameOf = ({ name }) => name;

/** @param {Channel} channel */
const wayIn = ({ name, closed }) =>
  h("div.row", h("a", { href: place("channel", { name }) }, h("code.name", name)), closed && badge("Closed"));

/** @param {import("../console/main.js").Desk} desk @param {string} prefix */
export function openList(desk, prefix) {
  const { session } = desk;
  /** @type {Listing<Channel>} */
  const listing = new Listing(
    async (after) => {
      const page = await session.call("GET", `channels?${query({ prefix, after, limit: PAGE })}`);
      return { rows: page.channels, next: page.next };
    },
    nameOf,
    desk,
  );

  /** @param {Channel[]} rows */
  const table = (rows) => [
    ledger(rows, nameOf, [
      ["Channel", wayIn],
      ["Events kept", ({ events }) => events.toLocaleString("en")],
      ["Size", ({ bytes }) => size(bytes)],
      ["Last event", ({ last_event_at }) => last_event_at && ago(last_event_at)],
      ["", (row) => small("Delete…", () => askToDelete(session, row.name, () => listing.remove(row)), DANGER)],
    ]),
    prefix &&
      h(
        "footer.sweep",
        small("Delete all with this prefix…", () => askToDeleteAll(session, prefix, () => listing.restart()), DANGER),
      ),
  ];
  const opener = form(
    "Open",
    (values, element) => go(place("channel", values), element),
    field("Channel", { name: "name", required: true, ...VERBATIM }),
  );
  const finder = form(
    "Filter",
    (values, element) => go(place("channel", values), element),
    field("Names that start with", { name: "prefix", type: "search", value: prefix, ...VERBATIM }),
  );
  const none = prefix
    ? empty("No channel matches", "Letter case matters in a name.")
    : empty("No channels yet", "A channel shows here once it has an event.");

  return {
    draw: () => [h("div.panel", opener), panel("In the store", listing.controls(), finder, listing.show(table, none))],
  };
}
