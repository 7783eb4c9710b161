// How long to wait: before trying again, and for a peer that says nothing.

import { TidewireError } from "./error.js";

/** @import { Scope } from "./scope.js" */

/** A hub's wish to be left alone is honoured up to this. */
const LONGEST_ASKED = 3_600_000;

/** Waits that double, each spread over its upper half so that a hub's clients do not all return at once. */
export class Backoff {
  #failures = 0;

  constructor(first = 200, longest = 10_000) {
    this.first = first;
    this.longest = longest;
  }

  /** The next wait in milliseconds. What the hub asked for comes on top, and is spread too. */
  next(askedSeconds = 0) {
    const asked = Math.min(askedSeconds * 1000, LONGEST_ASKED);
    const ceiling = Math.min(Math.max(this.first * 2 ** this.#failures++, asked), this.longest);
    return asked + (ceiling * (1 + Math.random())) / 2;
  }

  reset() {
    this.#failures = 0;
  }
}

/**
 * Closes a scope whose peer has gone silent. It counts ticks and reads no clock, so that a laptop's sleep or
 * a tab's throttled timers do not pass for silence, and a busy stream costs no timer for each frame.
 */
export class Watchdog {
  #scope;
  #quietTicks = 0;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;

  /**
   * @param {Scope} scope
   * @param {number} ms
   */
  constructor(scope, ms) {
    this.#scope = scope;
    this.allow(ms);
    scope.onClose(() => clearInterval(this.#timer));
  }

  /**
   * Allows a silence of `ms`, or at most half as much again.
   * @param {number} ms
   * @param {() => void} [prompt] Asks the peer to speak, with half of the time left.
   */
  allow(ms, prompt) {
    clearInterval(this.#timer);
    if (this.#scope.closed) return;
    this.#quietTicks = 1;
    const tick = () => {
      this.#quietTicks += 1;
      if (this.#quietTicks === 2) prompt?.();
      else if (this.#quietTicks > 2)
        this.#scope.close(new TidewireError("timeout", `no answer for ${ms} ms`));
    };
    this.#timer = setInterval(tick, Math.min(ms / 2, LONGEST_ASKED));
  }

  heard() {
    this.#quietTicks = 0;
  }
}
