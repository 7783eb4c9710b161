// How long something lasts, as the operator chooses it.

import { choice } from "../shared/desk.js";

/** @type {[number, string][]} */
const TERMS = [
  [600, "10 minutes"],
  [3600, "An hour"],
  [21_600, "6 hours"],
  [86_400, "A day"],
  [604_800, "A week"],
  [2_592_000, "30 days"],
];

/**
 * A choice of how long something lasts, whose value is `seconds`.
 * @param {string} label
 * @param {{ endless?: string, chosen?: number }} how `endless` names the choice of no end, if there is one
 */
export const term = (label, { endless, chosen }) =>
  choice(label, "seconds", endless ? [["", endless], ...TERMS] : TERMS, chosen);

/** @param {string} seconds a `term`'s value */
export const endOf = (seconds) =>
  seconds ? new Date(Date.now() + Number(seconds) * 1000).toISOString() : undefined;
