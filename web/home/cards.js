// One card for each venue, with the latest that was said there.

import { creature } from "../shared/creatures.js";
import { h } from "../shared/dom.js";
import { path } from "../shared/drawing.js";
import { HUB_URL } from "../shared/hub.js";
import { ago } from "../shared/parts.js";
import { VENUES } from "../venues.js";

/** @typedef {{ name: string, text: string, at: string | number }} Quote */
/**
 * @typedef {{ status: string, names?: string[], quote?: Quote, quiet?: string }} Glimpse what a venue is like
 * just now
 */

/**
 * What a venue's `card.js` exports.
 * @typedef {object} Card
 * @property {string} title
 * @property {string} about
 * @property {string[]} emblem a wash of colour and the lines over it, as paths in a square of 48
 * @property {string} tint the colour of that wash
 * @property {string} noun such as "a bar"
 * @property {string} [publicStream] one that anyone may follow
 * @property {(hub: import("../shared/hub.js").Tidewire, redraw: () => void) => () => Now} open begins to watch the
 *   venue, and returns what tells how it is now
 */
/** @typedef {{ glimpse?: Glimpse, invitation: import("../shared/invitations.js").Step[] }} Now */

/** The cards of the venues that this hub serves. */
export const CARDS = await Promise.all(
  VENUES.filter((venue) => venue.card).map(async ({ name, path: page }) => {
    /** @type {{ default: Card }} */
    const module = await import(`../${name}/card.js`);
    return { name, href: HUB_URL + page, ...module.default };
  }),
);

/** @param {(typeof CARDS)[number]} venue @param {Glimpse} [glimpse] */
export function card({ name, href, title, about, emblem: [wash, lines], tint }, glimpse = { status: "…" }) {
  const { status, quote, quiet } = glimpse;
  return h(
    "li.card",
    { "data-venue": name },
    h(
      "svg.emblem",
      { viewBox: "0 0 48 48", "aria-hidden": "true" },
      h("path.wash", { d: wash, fill: tint }),
      path("lines", lines),
    ),
    h("h2", h("a", { href }, title)),
    h("p.note", about),
    h("p.eyebrow", status),
    quote
      ? h(
          "div.said",
          { key: quote.at },
          creature(quote.name),
          h("p.byline", h("b", quote.name), ago(quote.at)),
          h("p.words", quote.text),
        )
      : h("p.quiet", quiet),
  );
}
