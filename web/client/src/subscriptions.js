// All of a client's subscriptions, kept as few as can be.

/** @import { Follower } from "./follower.js" */
/** @import { Subscription } from "./subscription.js" */

export class Subscriptions {
  /** @type {Map<string, Set<Subscription>>} Oldest first. */
  #byStream = new Map();

  get isEmpty() {
    return this.#byStream.size === 0;
  }

  all() {
    return [...this.#byStream.values()].flatMap((subscriptions) => Array.from(subscriptions));
  }

  /** @param {Follower} follower */
  of(follower) {
    return this.all().find((subscription) => subscription.has(follower));
  }

  /** @param {Subscription} subscription It is closed at once if another takes its followers. */
  add(subscription) {
    const { stream, scope } = subscription;
    const siblings = this.#byStream.get(stream) ?? new Set();
    this.#byStream.set(stream, siblings.add(subscription));
    scope.onClose(() => {
      siblings.delete(subscription);
      if (siblings.size === 0) this.#byStream.delete(stream);
    });
    this.merge(subscription);
  }

  /**
   * Makes one of all that stand where `moved` now does. The oldest stays, since it is the one on the link.
   * @param {Subscription} moved
   */
  merge(moved) {
    const [oldest, ...others] = this.#siblings(moved).filter((other) => other.standsWith(moved));
    // Absorbing may run a handler, which may close any of them.
    for (const other of others) if (!oldest.scope.closed) oldest.absorb(other);
  }

  /**
   * Whether an older one asks the hub for the same.
   * @param {Subscription} subscription
   */
  hasElder(subscription) {
    return this.#siblings(subscription).find((other) => other.isLike(subscription)) !== subscription;
  }

  /** @param {Subscription} subscription */
  #siblings({ stream }) {
    return [...(this.#byStream.get(stream) ?? [])];
  }
}
