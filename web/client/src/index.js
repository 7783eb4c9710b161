export { ChannelState } from "./channel.js";
export { Tidewire } from "./client.js";
export { Cancelled, SignedOut, TidewireError } from "./error.js";

/** @typedef {import("./types.js").Options} Options */
/** @typedef {import("./types.js").Timing} Timing */
/** @typedef {import("./types.js").CallOptions} CallOptions */
/** @typedef {import("./types.js").Following} Following */
/** @typedef {import("./types.js").PresenceControl} PresenceControl */
/** @typedef {import("./types.js").Status} Status */
/** @typedef {import("./types.js").Transport} Transport */
/** @typedef {import("./types.js").ResyncReason} ResyncReason */
/** @typedef {import("./types.js").EntryStatus} EntryStatus */
/** @typedef {import("./types.js").StreamTextOptions} StreamTextOptions */
/** @typedef {import("./types.js").TextWriter} TextWriter */
/**
 * @template [Data=any], [Presence=any]
 * @typedef {import("./types.js").ChannelStore<Data, Presence>} ChannelStore
 */
/**
 * @template [Data=any], [Presence=any]
 * @typedef {import("./types.js").ChannelView<Data, Presence>} ChannelView
 */
/**
 * @template [Body=any]
 * @typedef {import("./types.js").Answer<Body>} Answer
 */
/**
 * @template [Data=any]
 * @typedef {import("./types.js").Entry<Data>} Entry
 */
/**
 * @template [Presence=any]
 * @typedef {import("./types.js").Member<Presence>} Member
 */
/**
 * @template [Data=any], [Presence=any]
 * @typedef {import("./types.js").ChannelSnapshot<Data, Presence>} ChannelSnapshot
 */
/**
 * @template [State=any], [Data=any]
 * @typedef {import("./types.js").FollowOptions<State, Data>} FollowOptions
 */
/**
 * @template [Data=any]
 * @typedef {import("./types.js").StreamEvent<Data>} StreamEvent
 */
