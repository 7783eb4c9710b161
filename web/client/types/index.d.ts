export { ChannelState } from "./channel.js";
export { Tidewire } from "./client.js";
export { Cancelled, SignedOut, TidewireError } from "./error.js";
export type Options = import("./types.js").Options;
export type Timing = import("./types.js").Timing;
export type CallOptions = import("./types.js").CallOptions;
export type Following = import("./types.js").Following;
export type PresenceControl = import("./types.js").PresenceControl;
export type Status = import("./types.js").Status;
export type Transport = import("./types.js").Transport;
export type ResyncReason = import("./types.js").ResyncReason;
export type EntryStatus = import("./types.js").EntryStatus;
export type StreamTextOptions = import("./types.js").StreamTextOptions;
export type TextWriter = import("./types.js").TextWriter;
export type ChannelStore<Data = any, Presence = any> = import("./types.js").ChannelStore<Data, Presence>;
export type ChannelView<Data = any, Presence = any> = import("./types.js").ChannelView<Data, Presence>;
export type Answer<Body = any> = import("./types.js").Answer<Body>;
export type Entry<Data = any> = import("./types.js").Entry<Data>;
export type Member<Presence = any> = import("./types.js").Member<Presence>;
export type ChannelSnapshot<Data = any, Presence = any> = import("./types.js").ChannelSnapshot<Data, Presence>;
export type FollowOptions<State = any, Data = any> = import("./types.js").FollowOptions<State, Data>;
export type StreamEvent<Data = any> = import("./types.js").StreamEvent<Data>;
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
