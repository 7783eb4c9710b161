// The types that a user of the package sees.

/** @import { TidewireError } from "./error.js" */

/** @typedef {"websocket" | "sse" | "poll"} Transport */

/**
 * @typedef {object} Options
 * @property {string | null | (() => string | null | undefined | Promise<string | null | undefined>)} [token]
 *   A function is asked again before a JWT expires, and whenever the hub refuses its last answer.
 * @property {new (url: string) => unknown} [WebSocket] For Node 20, which has none: that of `ws`, say.
 * @property {Transport[]} [transports] The ones that may be used, best first.
 * @property {number} [maxConnections] How many requests SSE and long poll may hold open. Further streams are
 *   polled about once a second. It is 2 in a browser, whose tabs share six, and unlimited elsewhere.
 * @property {Partial<Timing>} [timing]
 * @property {(error: unknown) => void} [onError] Gets what a handler throws, and the error of a stream that
 *   has no `end` handler. The default is `console.error`.
 */

/**
 * @typedef {object} Timing In milliseconds.
 * @property {number} handshake How long a transport may take to greet: 5,000.
 * @property {number} pollWait How long the hub may hold a long poll: 25,000.
 * @property {number} upgrade How soon a better transport is tried again: 30,000, doubling up to tenfold.
 */

/**
 * @typedef {object} Status
 * @property {"idle" | "connecting" | "live" | "reconnecting" | "closed"} state
 * @property {Transport | null} transport
 * @property {TidewireError} [error] Why it is reconnecting.
 */

/**
 * @template [Data=any]
 * @typedef {object} StreamEvent
 * @property {string} stream
 * @property {string} cursor
 * @property {string} name
 * @property {string} at When it was stored, in RFC 3339.
 * @property {Data} data
 */

/**
 * @template [State=any], [Data=any]
 * @typedef {object} FollowOptions
 * @property {string | null} [cursor] Where to resume, or `start`. Without one it begins with a snapshot.
 * @property {number} [maxReplay] With more events than this to catch up on, take a snapshot instead.
 * @property {(state: State, at: { cursor: string, reason?: string }) => unknown} [snapshot] Replaces all that
 *   came before. `reason` is set when it is a resync.
 * @property {(event: StreamEvent<Data>) => unknown} [event]
 * @property {(error: TidewireError) => unknown} [end] The hub has refused the stream for good.
 */

/**
 * @typedef {Readonly<{ stream: string, cursor: string | undefined, close(): void }>} Following
 */

/**
 * @typedef {object} CallOptions
 * @property {AbortSignal} [signal]
 * @property {string} [idempotencyKey] A write gets a random one by default.
 * @property {number} [timeout] Milliseconds of silence that end one attempt: 30,000.
 * @property {number} [retryFor] Milliseconds within which another attempt may begin: 60,000. 0 tries once.
 */
