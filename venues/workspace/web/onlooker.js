// Watching the demo's team without signing in. The demo offers a token that only reads, and no other hub does.

import { Tidewire } from "../shared/hub.js";
import { Session } from "./session.js";

/**
 * Calls `began` with a session if the hub offers one, and with another after each new run of the demo.
 * @param {() => void} redraw
 * @param {(session?: Session) => void} began called with none when there is no offer, or no longer one
 * @param {string} [refused] the token that has just stopped working
 */
export async function lookOn(redraw, began, refused) {
  const { token } = await new Tidewire().call("GET", "/web/workspace/onlooker.json").catch(() => ({}));
  if (!token || token === refused) return began();
  const session = new Session(token, redraw, () => {
    session.hub.close();
    void lookOn(redraw, began, token);
  });
  began(session);
}
