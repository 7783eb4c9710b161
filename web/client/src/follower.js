// One caller of `follow`: its cursor and its handlers. It knows no transport, and no other follower.

import { Scope } from "./scope.js";

/** @import { TidewireError } from "./error.js" */
/** @import { Frame } from "./transports/link.js" */
/** @import { FollowOptions, StreamEvent } from "./types.js" */

export class Follower {
  #handlers;
  #report;
  /** @type {string | undefined} Every poll and every new connection repeats a refusal, which is told once. */
  #lastRefusal;

  /**
   * @param {Scope} parent
   * @param {FollowOptions} options
   * @param {(error: unknown) => void} report
   */
  constructor(parent, options, report) {
    this.scope = new Scope(parent);
    this.cursor = options.cursor?.trim() || undefined;
    this.#handlers = options;
    this.#report = report;
  }

  /** @param {Frame} frame */
  take(frame) {
    const { type, cursor, snapshot, reason } = frame;
    if (frame.trimmed) this.#tell(() => this.#handlers.trimmed?.());
    if (!cursor || this.scope.closed) return;
    this.cursor = cursor;
    if (type === "event") {
      this.#tell(() => this.#handlers.event?.(/** @type {Frame & StreamEvent} */ (frame)));
    } else if (type === "resync_required") {
      this.#tell(() => this.#handlers.snapshot?.(snapshot, { cursor, reason }));
    } else if (type === "subscribed" && "snapshot" in frame) {
      this.#tell(() => this.#handlers.snapshot?.(snapshot, { cursor }));
    }
  }

  /** @param {string} cursor */
  catchUp(cursor) {
    this.#tell(() => this.#handlers.caughtUp?.({ cursor }));
  }

  /** @param {TidewireError} error */
  refusePresence(error) {
    if (error.code === this.#lastRefusal) return;
    this.#lastRefusal = error.code;
    this.#tell(() => (this.#handlers.presenceRefused ? this.#handlers.presenceRefused(error) : this.#report(error)));
  }

  /** @param {TidewireError} error */
  end(error) {
    if (this.scope.closed) return;
    this.scope.close();
    guard(() => (this.#handlers.end ? this.#handlers.end(error) : this.#report(error)), this.#report);
  }

  /** @param {() => unknown} handler It is left out if an earlier one has closed this follower. */
  #tell(handler) {
    if (!this.scope.closed) guard(handler, this.#report);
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
