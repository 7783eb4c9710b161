export declare class TidewireError extends Error {
    /** A stable name to branch on. */
    code: string;
    /** The HTTP status, or 0 if there was no answer. */
    status: number;
    /** The answer, parsed if it was JSON. */
    body: any;
    /** The seconds that the hub asked to be left alone for. */
    retryAfter: number | undefined;
    /** @type {Record<string, any>} What its code adds, such as the `cursor` of `cursor_moved`. */
    details: Record<string, any>;
    /** @override */
    name: string;
    /** A write was sent and never answered, so it may or may not be stored. */
    inDoubt: boolean;
    /**
     * @param {string} code
     * @param {string} message
     * @param {{ status?: number, body?: any, retryAfter?: number, cause?: unknown }} [details]
     */
    constructor(code: string, message: string, { status, body, retryAfter, cause }?: {
        status?: number;
        body?: any;
        retryAfter?: number;
        cause?: unknown;
    });
}
/** A token function throws it to say that no token will come, which ends the retries. */
export declare class SignedOut extends TidewireError {
    /** @override */
    name: string;
    constructor(message?: string);
}
/** Someone has pressed Stop on the entry that `streamText` was writing. */
export declare class Cancelled extends TidewireError {
    /** @override */
    name: string;
    /** @param {TidewireError} refused The hub's `entry_ended`. */
    constructor({ code, message, status, body }: TidewireError);
}
/**
 * Reads an error in the shape of any venue: `{error: {code, message}}`, `{error, code}` or `{detail}`.
 * @param {number} status
 * @param {any} body
 * @param {number} [retryAfter]
 */
export declare function refusal(status: number, body: any, retryAfter?: number): TidewireError;
/**
 * The way to the hub failed, with no word from the hub itself.
 * @param {string} why
 * @param {ConstructorParameters<typeof TidewireError>[2]} [details]
 */
export declare const unreachable: (why: string, details?: ConstructorParameters<typeof TidewireError>[2]) => TidewireError;
/** @param {TidewireError} error */
export declare const isLost: ({ code }: TidewireError) => boolean;
/** @param {TidewireError} error */
export declare const isUnauthorized: ({ status }: TidewireError) => boolean;
/** @param {TidewireError} error */
export declare const isForbidden: ({ code }: TidewireError) => boolean;
/**
 * The hub or the token function said no, and would say so again.
 * @param {TidewireError} error
 */
export declare const isFinal: (error: TidewireError) => boolean;
/**
 * Gives a type to what was caught. Anything but our own error means that the path mangled a frame.
 * @param {unknown} cause
 */
export declare const fault: (cause: unknown) => TidewireError;
