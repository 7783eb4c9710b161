// The hub's spaces, and the way into the inspector.

import { ledger, link, panel, titled } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { field, form } from "../shared/parts.js";
import { Listing, pageOf } from "../shared/reading.js";
import { spelled } from "../shared/words.js";
import { figure } from "./chart.js";
import { openInspector } from "./inspector.js";
import { go, place } from "./places.js";

/** @typedef {{ name: string, stream: string }} Space */

/** The workspace is not among them: its rooms are for their members alone. */
const ALWAYS = [
  { name: "The bar", stream: "bar" },
  { name: "The sea", stream: "sea" },
];

/** @param {Space} space */
const streamOf = ({ stream }) => stream;

/** @type {import("./main.js").Section} */
export const streams = {
  title: "Streams",
  about: "Follow any stream that the admin may, and page back through its past.",
  open(desk, parameters) {
    const stream = parameters.get("stream")?.trim();
    const inspector = stream ? openInspector(desk, stream) : undefined;
    const placeholder = "bar, bar:ZONE, sea, poetry:TABLE or channel:NAME";
    const finder = form(
      "Follow",
      (values, element) => go(place("streams", values), element),
      field("Stream", { name: "stream", value: stream, placeholder, required: true, autocapitalize: "off" }),
    );
    const body = inspector?.draw ?? spaces(desk);
    return { draw: () => [h("div.panel", finder), body()], close: inspector?.close };
  },
};

/** @param {import("./main.js").Desk} desk */
function spaces(desk) {
  const { session } = desk;
  /** @type {Listing<Space>} */
  const listing = new Listing(
    async (after) => {
      /** @type {{ tables: { name: string, stream: string }[] }} */
      const { tables } = await session.call("GET", "poetry/tables");
      return pageOf(
        [...ALWAYS, ...tables.map(({ name, stream }) => ({ name: `Poetry: ${name}`, stream }))],
        after,
      );
    },
    streamOf,
    desk,
  );

  /** @param {Space[]} rows */
  const table = (rows) =>
    ledger(rows, streamOf, [
      ["Space", ({ name, stream }) => titled(name, stream)],
      ["", ({ stream }) => link("Inspect", place("streams", { stream }))],
    ]);

  function venues() {
    const rows = Object.entries(session.feed.frames.at(-1)?.venues ?? {}).filter(
      ([venue]) => venue !== "hub",
    );
    return ledger(rows, ([venue]) => venue, [
      ["Venue", ([venue]) => h("b", spelled(venue))],
      ["Spaces loaded", ([, each]) => figure(each.loaded_spaces)],
      ["Followers", ([, each]) => figure(each.followers)],
      ["Events stored", ([, each]) => figure(each.events_stored)],
      ["Deliveries", ([, each]) => figure(each.deliveries)],
    ]);
  }

  return () => [
    panel("Spaces", listing.controls(), listing.show(table, null)),
    panel("On this node", h("p.note", "Since it started"), venues()),
  ];
}
