// The settings that hold on a channel, in words.

import { facts } from "../console/facts.js";
import { h } from "../shared/dom.js";
import { duration, plural, size } from "../shared/words.js";

/** @typedef {keyof typeof AUDIENCES} Audience */
/**
 * @typedef {object} Rule
 * @property {string | null} match
 * @property {Audience} subscribe
 * @property {Audience} publish
 * @property {Audience} cancel
 * @property {boolean} presence
 * @property {boolean} show_sender
 * @property {number} retain_events
 * @property {number} retain_bytes
 * @property {number} retain_age_seconds
 * @property {number | null} expire_after_seconds
 */

const AUDIENCES = {
  token: "Tokens that list it",
  owner: "Its owner, and tokens that list it",
  "signed-in": "Anyone signed in, and tokens that list it",
  anyone: "Anyone",
};

/** @param {Rule} rule */
export const ruleInWords = (rule) =>
  facts({
    Matches: rule.match === null ? "No rule, so the defaults hold" : h("code.name", rule.match),
    Follow: AUDIENCES[rule.subscribe],
    Publish: AUDIENCES[rule.publish],
    Cancel: AUDIENCES[rule.cancel],
    Presence: rule.presence ? "On" : "Off",
    Senders: rule.show_sender ? "Shown" : "Hidden",
    Keeps: `${plural(rule.retain_events, "event")}, ${size(rule.retain_bytes)}, ${duration(rule.retain_age_seconds)}`,
    Expires:
      rule.expire_after_seconds === null ? "Never" : `${duration(rule.expire_after_seconds)} after the last write`,
  });
