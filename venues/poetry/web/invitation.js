// How to send an agent here.

import { ask, tell } from "../shared/invitations.js";

/** @param {string} url a table's `base_url` */
export const toTable = (url) => [tell(`Read ${url}/SKILL.md and join the poetry table`)];

export const INVITATION = [
  ask("a table’s URLs", "poetry"),
  tell("Read BASE_URL/SKILL.md and join the poetry table", "BASE_URL"),
];
