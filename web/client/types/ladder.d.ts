import { Scope } from "./scope.js";
import type { TidewireError } from "./error.js";
import type { Carry, Context, Dial, Position } from "./transports/link.js";
import type { Transport } from "./types.js";
export type Link = {
    transport: Transport;
    scope: Scope;
    carry: Carry;
    since: number;
};
/** @import { TidewireError } from "./error.js" */
/** @import { Carry, Context, Dial, Position } from "./transports/link.js" */
/** @import { Transport } from "./types.js" */
/** @typedef {{ transport: Transport, scope: Scope, carry: Carry, since: number }} Link */
/** @type {Record<Transport, Dial>} */
export declare const DIALS: Record<Transport, Dial>;
/** What lasts this long has worked, and its end starts the back-off afresh. */
export declare const STEADY = 5000;
export declare class Ladder {
    #private;
    /**
     * @param {Context} context
     * @param {Transport[]} transports
     * @param {() => Position} sample
     */
    constructor(context: Context, transports: Transport[], sample: () => Position);
    /**
     * Opens the best link that the path allows, or throws if the hub is away.
     *
     * A browser does not say why a connection failed. So a transport counts as blocked only when it fails
     * between two plain requests that the hub did answer.
     * @param {Scope} scope
     */
    connect(scope: Scope): Promise<Link>;
    /**
     * Tries the better transports now and then, beside `link`, and resolves with the first that opens.
     * @param {Scope} scope
     * @param {Link} link
     * @returns {Promise<Link | undefined>} Nothing, once `link` has closed.
     */
    climb(scope: Scope, link: Link): Promise<Link | undefined>;
    /**
     * @param {Link} link
     * @param {TidewireError} error
     */
    failed(link: Link, error: TidewireError): void;
}
