// The JavaScript client, for the hub that serves this file. `/client.js` is this module.
//
// A proxy may put the hub under a path, and the same hub may also be reached without one. So the pages take its
// address from this file's own, and never start a URL with `/`.

import { Tidewire as Client } from "../client/src/index.js";

export * from "../client/src/index.js";

const root = new URL("../..", import.meta.url);

/** The hub's path prefix, such as `/hub`, or empty. */
export const HUB_PATH = root.pathname.replace(/\/$/, "");
/** Without a final slash, and without the login that a page's address may hold: `fetch` refuses one. */
export const HUB_URL = root.origin + HUB_PATH;

export class Tidewire extends Client {
  /**
   * @param {string | URL} [url] The default is the hub that serves this file.
   * @param {ConstructorParameters<typeof Client>[1]} [options]
   */
  constructor(url, options) {
    super(url ?? HUB_URL, options);
  }
}
