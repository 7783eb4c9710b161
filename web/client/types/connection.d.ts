import { Scope } from "./scope.js";
import type { Subscription } from "./subscription.js";
import type { Subscriptions } from "./subscriptions.js";
import type { Context } from "./transports/link.js";
import type { Status, Transport } from "./types.js";
/** @import { TidewireError } from "./error.js" */
/** @import { Link } from "./ladder.js" */
/** @import { Subscription } from "./subscription.js" */
/** @import { Subscriptions } from "./subscriptions.js" */
/** @import { Context, Frame } from "./transports/link.js" */
/** @import { Status, Transport } from "./types.js" */
export declare class Connection {
    #private;
    /**
     * @param {Scope} root
     * @param {Context} context
     * @param {Transport[]} transports
     * @param {Subscriptions} subscriptions
     * @param {(status: Status) => void} show
     */
    constructor(root: Scope, context: Context, transports: Transport[], subscriptions: Subscriptions, show: (status: Status) => void);
    /** @param {Subscription} subscription */
    add(subscription: Subscription): void;
}
