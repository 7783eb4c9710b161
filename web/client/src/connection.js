// Keeps every subscription fed, across any number of links.
//
// A subscription is on one link at a time and takes nothing from a link that has closed. Each new link starts
// from its cursor, so a change of link or of transport can neither lose nor repeat an event.

import { fault, isFinal, isForbidden, isLost } from "./error.js";
import { Ladder, STEADY } from "./ladder.js";
import { Scope } from "./scope.js";
import { Backoff } from "./time.js";
import { pollOnce } from "./transports/poll.js";

/** @import { TidewireError } from "./error.js" */
/** @import { Link } from "./ladder.js" */
/** @import { Subscription } from "./subscription.js" */
/** @import { Subscriptions } from "./subscriptions.js" */
/** @import { Context, Frame } from "./transports/link.js" */
/** @import { Status, Transport } from "./types.js" */

export class Connection {
  #root;
  #context;
  #ladder;
  #show;
  #subscriptions;
  /** @type {Map<Subscription, TidewireError>} Those that the hub has told to come back later. */
  #waiting = new Map();
  /** @type {Scope | undefined} Open for as long as there are subscriptions. */
  #running;
  /** @type {Link | undefined} */
  #link;

  /**
   * @param {Scope} root
   * @param {Context} context
   * @param {Transport[]} transports
   * @param {Subscriptions} subscriptions
   * @param {(status: Status) => void} show
   */
  constructor(root, context, transports, subscriptions, show) {
    this.#root = root;
    this.#context = context;
    this.#subscriptions = subscriptions;
    this.#ladder = new Ladder(context, transports, () => subscriptions.all()[0]);
    this.#show = show;
  }

  /** @param {Subscription} subscription */
  add(subscription) {
    this.#subscriptions.add(subscription);
    if (subscription.scope.closed) return;
    // Not at once, so that a page that swaps one stream for another keeps its socket.
    subscription.scope.onClose(() => queueMicrotask(() => this.#stopIfIdle()));
    if (this.#link) void this.#feed(subscription, this.#link);
    else if (!this.#running) void this.#run((this.#running = new Scope(this.#root)));
  }

  #stopIfIdle() {
    if (!this.#subscriptions.isEmpty || !this.#running) return;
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
        for (const subscription of this.#subscriptions.all()) subscription.end(error);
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
      for (const subscription of this.#subscriptions.all()) void this.#feed(subscription, link);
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
   * @param {Subscription} subscription
   * @param {Link} link
   */
  async #feed(subscription, link) {
    const [scope, backoff] = [new Scope(subscription.scope, link.scope), new Backoff()];
    const stopWaiting = () => this.#waiting.delete(subscription) && this.#showLink();
    scope.onClose(stopWaiting);
    /** @param {Scope} turn */
    const carry = (turn) =>
      this.#carry(turn, subscription, link, (frame) => {
        if (!turn.closed) stopWaiting();
        if (!turn.closed) subscription.take(frame);
        if (!turn.closed) this.#subscriptions.merge(subscription);
      });

    while (!scope.closed) {
      const since = Date.now();
      // A right that was granted since the token was made is only in the next one.
      const error = await this.#context.tokens.use(() => scope.run(carry), isForbidden).then(() => undefined, fault);
      if (!error || Date.now() - since >= STEADY) backoff.reset();
      if (!error || scope.closed) continue;
      if (isLost(error)) return link.scope.close(error);
      if (this.#endsFollowing(error)) return subscription.end(error);
      if (error.code !== "interrupted") {
        this.#waiting.set(subscription, error);
        this.#showLink();
      }
      await scope.sleep(backoff.next(error.retryAfter));
    }
  }

  /**
   * Of subscriptions that are alike, only the oldest goes on the link. The others poll until they have met it, which
   * as a rule takes one request.
   * @param {Scope} turn
   * @param {Subscription} subscription
   * @param {Link} link
   * @param {(frame: Frame) => void} deliver
   */
  async #carry(turn, subscription, link, deliver) {
    subscription.hasBegun = true;
    if (this.#subscriptions.hasElder(subscription)) {
      try {
        return await pollOnce(turn, this.#context, subscription, deliver);
      } catch {
        // The path may block polls. If it was the hub that refused, it will say so on the link too.
      }
    }
    if (!turn.closed) await link.carry(turn, subscription, deliver);
  }

  /** @param {TidewireError} error */
  #endsFollowing(error) {
    return isFinal(error) && !this.#context.tokens.mayMend(error);
  }

  #showLink() {
    if (!this.#link || this.#link.scope.closed) return;
    const [{ transport }, [error]] = [this.#link, this.#waiting.values()];
    this.#show(error ? { state: "reconnecting", transport, error } : { state: "live", transport });
  }
}
