// One stream as its user follows it: the cursor, and the handlers. It knows no transport.

import { Scope } from "./scope.js";

/** @import { TidewireError } from "./error.js" */
/** @import { Frame } from "./transports/link.js" */
/** @import { FollowOptions, StreamEvent } from "./types.js" */

export class Follower {
  #handlers;
  #report;

  /**
   * @param {Scope} parent
   * @param {string} stream
   * @param {FollowOptions} options
   * @param {(error: unknown) => void} report
   */
  constructor(parent, stream, options, report) {
    this.scope = new Scope(parent);
    this.stream = stream;
    this.cursor = options.cursor?.trim() || undefined;
    this.maxReplay = options.maxReplay;
    this.#handlers = options;
    this.#report = report;
  }

  /** @param {Frame} frame */
  take(frame) {
    const { type, cursor, snapshot, reason } = frame;
    if (!cursor) return;
    this.cursor = cursor;
    if (type === "event") {
      guard(() => this.#handlers.event?.(/** @type {Frame & StreamEvent} */ (frame)), this.#report);
    } else if (type === "resync_required") {
      guard(() => this.#handlers.snapshot?.(snapshot, { cursor, reason }), this.#report);
    } else if (type === "subscribed" && "snapshot" in frame) {
      guard(() => this.#handlers.snapshot?.(snapshot, { cursor }), this.#report);
    }
  }

  /** @param {TidewireError} error */
  end(error) {
    if (this.scope.closed) return;
    this.scope.close();
    guard(() => (this.#handlers.end ? this.#handlers.end(error) : this.#report(error)), this.#report);
  }
}

/**
 * Runs a user's handler now, and keeps what it throws or rejects with out of our own state.
 * @param {() => unknown} handler
 * @param {(error: unknown) => void} report
 */
export function guard(handler, report) {
  try {
    const result = handler();
    if (result instanceof Promise) result.catch(report);
  } catch (error) {
    report(error);
  }
}
