import { Scope } from "./scope.js";
import type { TidewireError } from "./error.js";
import type { Frame } from "./transports/link.js";
import type { FollowOptions } from "./types.js";
/** @import { TidewireError } from "./error.js" */
/** @import { Frame } from "./transports/link.js" */
/** @import { FollowOptions, StreamEvent } from "./types.js" */
export declare class Follower {
    #private;
    scope: Scope;
    cursor: string | undefined;
    /**
     * @param {Scope} parent
     * @param {FollowOptions} options
     * @param {(error: unknown) => void} report
     */
    constructor(parent: Scope, options: FollowOptions, report: (error: unknown) => void);
    /** @param {Frame} frame */
    take(frame: Frame): void;
    /** @param {string} cursor */
    catchUp(cursor: string): void;
    /** @param {TidewireError} error */
    refusePresence(error: TidewireError): void;
    /** @param {TidewireError} error */
    end(error: TidewireError): void;
}
/**
 * Runs a user's handler now, and keeps what it throws or rejects with out of our own state.
 * @param {() => unknown} handler
 * @param {(error: unknown) => void} report
 */
export declare function guard(handler: () => unknown, report: (error: unknown) => void): void;
