// Numbered writes to one channel, which the hub stores once, in order, and never in a channel made anew.

import { randomKey } from "./call.js";
import { pathOf } from "./names.js";

/** @import { Scope } from "./scope.js" */
/** @import { CallOptions } from "./types.js" */

/** @typedef {(event: object) => Promise<void>} Produce Its caller waits for each write before it makes the next. */

export class Producers {
  #post;
  /** @type {{ id: string, epoch: number }[]} Used again, since a channel remembers only 1,000 ids for a caller. */
  #idle = [];

  /** @param {(path: string, body: object, options: CallOptions) => Promise<unknown>} post */
  constructor(post) {
    this.#post = post;
  }

  /**
   * Lends a producer until `scope` closes.
   * @param {Scope} scope
   * @param {string} channel
   * @returns {Produce}
   */
  lend(scope, channel) {
    const path = `${pathOf(channel)}/events`;
    const { id, epoch } = this.#idle.pop() ?? { id: randomKey(), epoch: 0 };
    const aborter = new AbortController();
    scope.onClose((reason) => {
      aborter.abort(reason);
      this.#idle.push({ id, epoch: epoch + 1 });
    });
    let seq = 0;
    return async (event) => {
      const headers = { "producer-id": id, "producer-epoch": String(epoch), "producer-seq": String(seq) };
      await this.#post(path, event, { headers, signal: aborter.signal });
      seq += 1;
    };
  }
}
