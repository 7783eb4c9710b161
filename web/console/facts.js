// A list of labelled facts.

import { h } from "../shared/dom.js";

/** @param {Record<string, import("../shared/dom.js").Child>} known by label; those that are absent are left out */
export const facts = (known) =>
  h(
    "dl.facts",
    Object.entries(known).map(([label, fact]) => fact && [h("dt", label), h("dd", fact)]),
  );
