// A channel's folded state as a store, in the shape that React's `useSyncExternalStore` takes.

import { ChannelState } from "./channel.js";
import { TidewireError, fault } from "./error.js";
import { guard } from "./follower.js";

/** @import { ChannelStore, ChannelView, FollowOptions, Following, PresenceControl } from "./types.js" */

/** @implements {ChannelStore} */
export class Store {
  #follow;
  #report;
  /** @type {ChannelView} */
  #unknown = { ...new ChannelState(), ready: false };
  #view = this.#unknown;
  /** @type {Set<{ listener: () => unknown }>} Boxed, since one function may subscribe twice. */
  #subscribers = new Set();
  /** @type {(Following & PresenceControl) | undefined} */
  #following;

  /**
   * @param {(handlers: FollowOptions) => Following & PresenceControl} follow
   * @param {(error: unknown) => void} report
   */
  constructor(follow, report) {
    this.#follow = follow;
    this.#report = report;
  }

  /** @type {ChannelStore["subscribe"]} */
  subscribe = (listener) => {
    const subscriber = { listener };
    this.#subscribers.add(subscriber);
    if (!this.#following) this.#start();
    return () => {
      this.#subscribers.delete(subscriber);
      // Not at once: React unsubscribes and subscribes again in one go, in StrictMode and when it swaps components.
      queueMicrotask(() => this.#stopIfUnused());
    };
  };

  getSnapshot = () => this.#view;

  getServerSnapshot = () => this.#unknown;

  /** @type {ChannelStore["setPresence"]} */
  setPresence = async (data, options) => {
    if (!this.#following) throw new TidewireError("not_present", "the store has no subscriber, so it is not present");
    await this.#following.setPresence(data, options);
  };

  #start() {
    let state = new ChannelState();
    /** @type {FollowOptions} */
    const handlers = {
      snapshot: (snapshot) => {
        state = new ChannelState(snapshot);
        this.#show({ ...new ChannelState(snapshot), ready: true });
      },
      event: (event) => {
        const changed = state.apply(event);
        if (changed === "entries") this.#show({ ...this.#view, entries: new Map(state.entries) });
        if (changed === "presence") this.#show({ ...this.#view, presence: new Map(state.presence) });
        if (changed === "closed") this.#show({ ...this.#view, closed: true });
      },
      end: (error) => this.#show({ ...this.#view, error }),
    };
    try {
      this.#following = this.#follow(handlers);
    } catch (error) {
      handlers.end?.(fault(error));
    }
  }

  #stopIfUnused() {
    if (this.#subscribers.size > 0) return;
    this.#following?.close();
    this.#following = undefined;
    this.#view = this.#unknown;
  }

  /** @param {ChannelView} view */
  #show(view) {
    this.#view = view;
    for (const subscriber of Array.from(this.#subscribers)) {
      if (this.#subscribers.has(subscriber)) guard(subscriber.listener, this.#report);
    }
  }
}
