// One stream as its user follows it: the cursor, and the handlers. It knows no transport.

import { Scope } from "./scope.js";
import { errorIn } from "./transports/link.js";

/** @import { TidewireError } from "./error.js" */
/** @import { Frame } from "./transports/link.js" */
/** @import { FollowOptions, StreamEvent } from "./types.js" */

export class Follower {
  isCaughtUp = false;
  #handlers;
  #report;
  /** @type {string | undefined} Every poll and every new connection repeats a refusal, which is told once. */
  #lastRefusal;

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
    this.presence = encoded(options.presence);
    this.#handlers = options;
    this.#report = report;
  }

  /** @param {Frame} frame */
  take(frame) {
    const { type, cursor, snapshot, reason } = frame;
    if (type === "error") return this.#refusePresence(errorIn(frame));
    if (frame.trimmed) this.#tell(() => this.#handlers.trimmed?.());
    if (!cursor) return;
    this.cursor = cursor;
    if (type === "event") {
      this.#tell(() => this.#handlers.event?.(/** @type {Frame & StreamEvent} */ (frame)));
    } else if (type === "resync_required") {
      // The next poll or connection would otherwise join again, and so bring the channel back.
      if (this.isCaughtUp && (reason === "deleted" || reason === "expired")) this.presence = undefined;
      this.#tell(() => this.#handlers.snapshot?.(snapshot, { cursor, reason }));
    } else if (type === "subscribed" && "snapshot" in frame) {
      this.#tell(() => this.#handlers.snapshot?.(snapshot, { cursor }));
      this.#catchUp(cursor);
    } else if (type === "caught_up") {
      this.#catchUp(cursor);
    }
  }

  /** @param {unknown} data What later connections are to be present with, if this follower is present at all. */
  keepPresence(data) {
    this.presence &&= JSON.stringify(data);
  }

  /** @param {string} cursor */
  #catchUp(cursor) {
    if (this.isCaughtUp) return;
    this.isCaughtUp = true;
    this.#tell(() => this.#handlers.caughtUp?.({ cursor }));
  }

  /** @param {TidewireError} error */
  #refusePresence(error) {
    if (error.code === this.#lastRefusal) return;
    this.#lastRefusal = error.code;
    this.#tell(() => (this.#handlers.presenceRefused ? this.#handlers.presenceRefused(error) : this.#report(error)));
  }

  /** @param {() => unknown} handler It is left out if an earlier one has closed this follower. */
  #tell(handler) {
    if (!this.scope.closed) guard(handler, this.#report);
  }

  /** @param {TidewireError} error */
  end(error) {
    if (this.scope.closed) return;
    this.scope.close();
    guard(() => (this.#handlers.end ? this.#handlers.end(error) : this.#report(error)), this.#report);
  }
}

/** @param {unknown} presence */
const encoded = (presence) => (presence === undefined || presence === null ? undefined : JSON.stringify(presence));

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
