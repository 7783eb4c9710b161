import { TidewireError } from "./error.js";
import type { Scope } from "./scope.js";
import type { Options } from "./types.js";
export declare class Tokens {
    #private;
    /** When a JWT is due for renewal, by `Date.now`. */
    renewAt: number;
    /**
     * @param {Scope} scope
     * @param {Options["token"]} source
     */
    constructor(scope: Scope, source: Options["token"]);
    current(): Promise<string>;
    /**
     * Runs `attempt` with the current token. If the hub refuses that, it runs once more with a new one.
     * @template T
     * @param {(token: string) => Promise<T>} attempt
     * @param {(error: TidewireError) => boolean} [blamesToken] Which refusals a new token may mend.
     */
    use<T>(attempt: (token: string) => Promise<T>, blamesToken?: (error: TidewireError) => boolean): Promise<T>;
    /**
     * Whether a later token may mend this, although the source has just given one that did not.
     * @param {TidewireError} error
     */
    mayMend(error: TidewireError): boolean;
}
/**
 * Whether the hub files the idempotency keys of both tokens together.
 * @param {string} one
 * @param {string} other
 */
export declare function shareKeys(one: string, other: string): boolean;
