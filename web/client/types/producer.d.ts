import type { Scope } from "./scope.js";
import type { CallOptions } from "./types.js";
export type Produce = (event: object) => Promise<void>;
/** @import { Scope } from "./scope.js" */
/** @import { CallOptions } from "./types.js" */
/** @typedef {(event: object) => Promise<void>} Produce Its caller waits for each write before it makes the next. */
export declare class Producers {
    #private;
    /** @param {(path: string, body: object, options: CallOptions) => Promise<unknown>} post */
    constructor(post: (path: string, body: object, options: CallOptions) => Promise<unknown>);
    /**
     * Lends a producer until `scope` closes.
     * @param {Scope} scope
     * @param {string} channel
     * @returns {Produce}
     */
    lend(scope: Scope, channel: string): Produce;
}
