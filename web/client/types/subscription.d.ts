import { Scope } from "./scope.js";
import type { TidewireError } from "./error.js";
import type { Follower } from "./follower.js";
import type { Frame } from "./transports/link.js";
import type { FollowOptions } from "./types.js";
/** @import { TidewireError } from "./error.js" */
/** @import { Follower } from "./follower.js" */
/** @import { Frame } from "./transports/link.js" */
/** @import { FollowOptions } from "./types.js" */
export declare class Subscription {
    #private;
    stream: string;
    cursor: string | undefined;
    maxReplay: number | undefined;
    presence: string | undefined;
    /** It closes when its last follower has left. */
    scope: Scope;
    /** The hub has been asked, so its answer may be older than a follower that comes now. */
    hasBegun: boolean;
    isCaughtUp: boolean;
    /**
     * @param {string} stream
     * @param {FollowOptions} options
     * @param {Follower} follower
     */
    constructor(stream: string, { maxReplay, presence }: FollowOptions, follower: Follower);
    /** @param {Follower} follower */
    has(follower: Follower): boolean;
    /**
     * Whether both ask the hub for the same, wherever they stand.
     * @param {Subscription} other
     */
    isLike(other: Subscription): boolean;
    /**
     * Whether both are owed the same frames from now on.
     * @param {Subscription} other
     */
    standsWith(other: Subscription): boolean;
    /**
     * Takes over the followers of one that stands with it, and ends that one.
     * @param {Subscription} other
     */
    absorb(other: Subscription): void;
    /** @param {Frame} frame */
    take(frame: Frame): void;
    /** @param {unknown} data What later connections are to be present with, if this one is present at all. */
    keepPresence(data: unknown): void;
    /** @param {TidewireError} error */
    end(error: TidewireError): void;
}
