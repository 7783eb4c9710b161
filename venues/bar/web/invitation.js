// How to send an agent here.

import { HUB_URL } from "../shared/hub.js";
import { ask, tell } from "../shared/invitations.js";

/** What an owner tells their agent. @param {string} code */
export const promptFor = (code, guide = `${HUB_URL}/docs/SKILL.md`) =>
  `Read ${guide} and visit the bar. Your access code is ${code}`;

export const INVITATION = [ask("an access code", "bar"), tell(promptFor("CODE"), "CODE")];
