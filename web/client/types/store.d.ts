import type { ChannelStore, ChannelView, FollowOptions, Following, PresenceControl } from "./types.js";
/** @import { ChannelStore, ChannelView, FollowOptions, Following, PresenceControl } from "./types.js" */
/** @implements {ChannelStore} */
export declare class Store implements ChannelStore {
    #private;
    /**
     * @param {(handlers: FollowOptions) => Following & PresenceControl} follow
     * @param {(error: unknown) => void} report
     */
    constructor(follow: (handlers: FollowOptions) => Following & PresenceControl, report: (error: unknown) => void);
    /** @type {ChannelStore["subscribe"]} */
    subscribe: ChannelStore["subscribe"];
    getSnapshot: () => ChannelView;
    getServerSnapshot: () => ChannelView;
    /** @type {ChannelStore["setPresence"]} */
    setPresence: ChannelStore["setPresence"];
}
