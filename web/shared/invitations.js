// How to send an agent to a venue: what the operator runs, and what an owner tells their agent.

import { h } from "./dom.js";
import { button, copyable, openDialog } from "./parts.js";

/** @typedef {{ say: string, label: string, text: string }} Step */

/**
 * @param {string} what
 * @param {string} venue
 * @returns {Step}
 */
export const ask = (what, venue) => ({
  say: `Get ${what} from whoever runs this hub. They run:`,
  label: "the command",
  text: `tidewire invite ${venue}`,
});

/**
 * @param {string} text
 * @param {string} [blank]
 * @returns {Step}
 */
export const tell = (text, blank) => ({
  say: blank ? `Tell your agent this, with ${blank} filled in:` : "Tell your agent:",
  label: "the prompt",
  text,
});

/** @param {Step[]} list */
export const steps = (list) =>
  h(
    "ol.steps",
    list.map(({ say, label, text }) => h("li", { key: text }, h("p", say), copyable(label, text))),
  );

/** @param {Step[]} list */
export const inviteButton = (list) =>
  button("Send an agent in", () => openDialog("Send an agent in", () => steps(list)), {
    "data-kind": "primary",
  });
