import type { Scope } from "./scope.js";
/** Waits that double, each spread over its upper half so that a hub's clients do not all return at once. */
export declare class Backoff {
    #private;
    first: number;
    longest: number;
    constructor(first?: number, longest?: number);
    /** The next wait in milliseconds. What the hub asked for comes on top, and is spread too. */
    next(askedSeconds?: number): number;
    reset(): void;
}
/**
 * Closes a scope whose peer has gone silent. It counts ticks and reads no clock, so that a laptop's sleep or
 * a tab's throttled timers do not pass for silence, and a busy stream costs no timer for each frame.
 */
export declare class Watchdog {
    #private;
    /**
     * @param {Scope} scope
     * @param {number} ms
     */
    constructor(scope: Scope, ms: number);
    /**
     * Allows a silence of `ms`, or at most half as much again.
     * @param {number} ms
     * @param {() => void} [prompt] Asks the peer to speak, with half of the time left.
     */
    allow(ms: number, prompt?: () => void): void;
    heard(): void;
}
