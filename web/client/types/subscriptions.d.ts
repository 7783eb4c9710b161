import type { Follower } from "./follower.js";
import type { Subscription } from "./subscription.js";
/** @import { Follower } from "./follower.js" */
/** @import { Subscription } from "./subscription.js" */
export declare class Subscriptions {
    #private;
    get isEmpty(): boolean;
    all(): Subscription[];
    /** @param {Follower} follower */
    of(follower: Follower): Subscription | undefined;
    /** @param {Subscription} subscription It is closed at once if another takes its followers. */
    add(subscription: Subscription): void;
    /**
     * Makes one of all that stand where `moved` now does. The oldest stays, since it is the one on the link.
     * @param {Subscription} moved
     */
    merge(moved: Subscription): void;
    /**
     * Whether an older one asks the hub for the same.
     * @param {Subscription} subscription
     */
    hasElder(subscription: Subscription): boolean;
}
