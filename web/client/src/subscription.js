// A place in a stream, and the followers that stand there. It knows no transport.
//
// Every follower starts with a subscription of its own, so its snapshot or its replay is the hub's and is exact. Two
// subscriptions that ask for the same thing and reach the same cursor have the same future, and are then made one.
// That needs no order among cursors and no knowledge of what a stream's events mean.

import { Scope } from "./scope.js";
import { errorIn } from "./transports/link.js";

/** @import { TidewireError } from "./error.js" */
/** @import { Follower } from "./follower.js" */
/** @import { Frame } from "./transports/link.js" */
/** @import { FollowOptions } from "./types.js" */

export class Subscription {
  /** It closes when its last follower has left. */
  scope = new Scope();
  /** The hub has been asked, so its answer may be older than a follower that comes now. */
  hasBegun = false;
  isCaughtUp = false;
  /** @type {Map<Follower, () => void>} Each with the way to stop watching for its end. */
  #followers = new Map();
  /** @type {TidewireError | undefined} */
  #presenceRefusal;

  /**
   * @param {string} stream
   * @param {FollowOptions} options
   * @param {Follower} follower
   */
  constructor(stream, { maxReplay, presence }, follower) {
    // The hub passes over stray spaces, and the case of a stream's kind.
    this.stream = stream.trim().replace(/^[^:]+/, (kind) => kind.toLowerCase());
    this.cursor = follower.cursor;
    this.maxReplay = maxReplay;
    this.presence = presence === undefined || presence === null ? undefined : JSON.stringify(presence);
    this.#admit(follower);
  }

  /** @param {Follower} follower */
  has(follower) {
    return this.#followers.has(follower);
  }

  /**
   * Whether both ask the hub for the same, wherever they stand.
   * @param {Subscription} other
   */
  isLike(other) {
    return this.stream === other.stream && this.presence === other.presence && this.maxReplay === other.maxReplay;
  }

  /**
   * Whether both are owed the same frames from now on.
   * @param {Subscription} other
   */
  standsWith(other) {
    const inStep = (this.isCaughtUp && other.isCaughtUp) || (!this.hasBegun && !other.hasBegun);
    return inStep && this.cursor === other.cursor && this.isLike(other);
  }

  /**
   * Takes over the followers of one that stands with it, and ends that one.
   * @param {Subscription} other
   */
  absorb(other) {
    const newcomers = [...other.#followers];
    other.#followers.clear();
    other.scope.close();
    for (const [follower, release] of newcomers) {
      release();
      this.#admit(follower);
    }
    const refusal = this.#presenceRefusal;
    if (refusal) for (const [follower] of newcomers) follower.refusePresence(refusal);
  }

  /** @param {Frame} frame */
  take(frame) {
    const { type, cursor, reason } = frame;
    const followers = [...this.#followers.keys()];
    if (type === "error") {
      this.#presenceRefusal = errorIn(frame);
      for (const follower of followers) follower.refusePresence(this.#presenceRefusal);
      return;
    }
    const isGone = type === "resync_required" && (reason === "deleted" || reason === "expired");
    // The next poll or connection would otherwise join again, and so bring the channel back.
    if (isGone && this.isCaughtUp) this.presence = undefined;
    if (isGone || type === "subscribed") this.#presenceRefusal = undefined;
    this.cursor = cursor || this.cursor;

    // A handler may change what it is given, so only the last gets the original.
    for (const follower of followers) follower.take(follower === followers.at(-1) ? frame : structuredClone(frame));

    if (!this.isCaughtUp && (type === "caught_up" || (type === "subscribed" && "snapshot" in frame))) {
      this.isCaughtUp = true;
      for (const follower of followers) follower.catchUp(cursor);
    }
  }

  /** @param {unknown} data What later connections are to be present with, if this one is present at all. */
  keepPresence(data) {
    this.presence &&= JSON.stringify(data);
  }

  /** @param {TidewireError} error */
  end(error) {
    // First, so that a handler that follows again does not join this one.
    this.scope.close();
    for (const follower of this.#followers.keys()) follower.end(error);
  }

  /** @param {Follower} follower */
  #admit(follower) {
    const release = follower.scope.onClose(() => {
      this.#followers.delete(follower);
      if (this.#followers.size === 0) this.scope.close();
    });
    this.#followers.set(follower, release);
  }
}
