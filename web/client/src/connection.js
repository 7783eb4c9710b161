// Keeps every follower fed, across any number of links.
//
// A follower is on one link at a time and takes nothing from a link that has closed. Each new link starts
// from its cursor, so a change of link or of transport can neither lose nor repeat an event.

import { fault, isFinal, isLost } from "./error.js";
import { Ladder, STEADY } from "./ladder.js";
import { Scope } from "./scope.js";
import { Backoff } from "./time.js";

/** @import { TidewireError } from "./error.js" */
/** @import { Follower } from "./follower.js" */
/** @import { Link } from "./ladder.js" */
/** @import { Context } from "./transports/link.js" */
/** @import { Status, Transport } from "./types.js" */

export class Connection {
  #root;
  #tokens;
  #ladder;
  #show;
  /** @type {Set<Follower>} */
  #followers = new Set();
  /** @type {Map<Follower, TidewireError>} Those that the hub has told to come back later. */
  #waiting = new Map();
  /** @type {Scope | undefined} Open for as long as there are followers. */
  #running;
  /** @type {Link | undefined} */
  #link;

  /**
   * @param {Scope} root
   * @param {Context} context
   * @param {Transport[]} transports
   * @param {(status: Status) => void} show
   */
  constructor(root, context, transports, show) {
    this.#root = root;
    this.#tokens = context.tokens;
    this.#ladder = new Ladder(context, transports, () => [...this.#followers][0]);
    this.#show = show;
  }

  /** @param {Follower} follower */
  add(follower) {
    this.#followers.add(follower);
    follower.scope.onClose(() => {
      this.#followers.delete(follower);
      // Not at once, so that a page that swaps one stream for another keeps its socket.
      queueMicrotask(() => this.#stopIfIdle());
    });
    if (this.#link) void this.#feed(follower, this.#link);
    else if (!this.#running) void this.#run((this.#running = new Scope(this.#root)));
  }

  #stopIfIdle() {
    if (this.#followers.size > 0 || !this.#running) return;
    this.#running.close();
    this.#running = this.#link = undefined;
    this.#show({ state: "idle", transport: null });
  }

  /** @param {Scope} scope */
  async #run(scope) {
    const backoff = new Backoff();
    // A listener may close the follower, which its owner has yet to be given.
    await Promise.resolve();
    if (!scope.closed) this.#show({ state: "connecting", transport: null });
    while (!scope.closed) {
      const error = await this.#ladder.connect(scope).then((link) => this.#ride(scope, link, backoff), fault);
      if (scope.closed) return;
      if (this.#endsFollowing(error)) {
        // A follower that one of these handlers adds is not among those that were refused.
        for (const follower of Array.from(this.#followers)) follower.end(error);
      } else {
        this.#show({ state: "reconnecting", transport: null, error });
      }
      await scope.sleep(backoff.next(error.retryAfter));
    }
  }

  /**
   * Uses a link, and any better one that opens meanwhile. It resolves with what ended the last.
   * @param {Scope} scope
   * @param {Link} link
   * @param {Backoff} backoff
   */
  async #ride(scope, link, backoff) {
    while (!link.scope.closed) {
      this.#link = link;
      for (const follower of this.#followers) void this.#feed(follower, link);
      this.#showLink();
      const better = await this.#ladder.climb(scope, link);
      link.scope.close();
      link = better ?? link;
    }
    const error = fault(link.scope.reason);
    if (scope.closed) return error;
    this.#link = undefined;
    this.#ladder.failed(link, error);
    if (Date.now() - link.since >= STEADY) backoff.reset();
    return error;
  }

  /**
   * @param {Follower} follower
   * @param {Link} link
   */
  async #feed(follower, link) {
    const [scope, backoff] = [new Scope(follower.scope, link.scope), new Backoff()];
    const stopWaiting = () => this.#waiting.delete(follower) && this.#showLink();
    scope.onClose(stopWaiting);
    /** @param {Scope} turn */
    const carry = (turn) =>
      link.carry(turn, follower, (frame) => {
        if (!turn.closed) stopWaiting();
        if (!turn.closed) follower.take(frame);
      });

    while (!scope.closed) {
      const since = Date.now();
      const error = await scope.run(carry).then(() => undefined, fault);
      if (!error || Date.now() - since >= STEADY) backoff.reset();
      if (!error || scope.closed) continue;
      if (isLost(error)) return link.scope.close(error);
      if (this.#endsFollowing(error)) return follower.end(error);
      if (error.code !== "interrupted") {
        this.#waiting.set(follower, error);
        this.#showLink();
      }
      await scope.sleep(backoff.next(error.retryAfter));
    }
  }

  /** @param {TidewireError} error */
  #endsFollowing(error) {
    return isFinal(error) && !this.#tokens.mayMend(error);
  }

  #showLink() {
    if (!this.#link || this.#link.scope.closed) return;
    const [{ transport }, [error]] = [this.#link, this.#waiting.values()];
    this.#show(error ? { state: "reconnecting", transport, error } : { state: "live", transport });
  }
}
