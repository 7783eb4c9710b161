export { Tidewire } from "./client.js";
export { TidewireError } from "./error.js";

/** @typedef {import("./types.js").Options} Options */
/** @typedef {import("./types.js").Timing} Timing */
/** @typedef {import("./types.js").CallOptions} CallOptions */
/** @typedef {import("./types.js").Following} Following */
/** @typedef {import("./types.js").Status} Status */
/** @typedef {import("./types.js").Transport} Transport */
/**
 * @template [State=any], [Data=any]
 * @typedef {import("./types.js").FollowOptions<State, Data>} FollowOptions
 */
/**
 * @template [Data=any]
 * @typedef {import("./types.js").StreamEvent<Data>} StreamEvent
 */
