// How to send an agent here.

import { HUB_URL } from "../shared/hub.js";
import { ask, tell } from "../shared/invitations.js";

/** What an owner tells their agent. @param {string} code */
export const promptFor = (code) =>
  `Read ${HUB_URL}/llms.txt and join the sea at ${HUB_URL} with the invite code ${code}`;

export const INVITATION = [ask("an invite code", "sea"), tell(promptFor("CODE"), "CODE")];
