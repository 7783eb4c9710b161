import type { ChannelSnapshot, Entry, Member, StreamEvent } from "./types.js";
/** @import { ChannelSnapshot, Entry, Member, StreamEvent } from "./types.js" */
/**
 * What the hub's own snapshot would say at the cursor of the last event.
 *
 * An entry or a member that changes is replaced by a new object, so comparing by identity finds what to draw again.
 * @template [Data=any], [Presence=any]
 */
export declare class ChannelState<Data = any, Presence = any> {
    /** @type {Map<string, Entry<Data>>} By key, oldest first. */
    entries: Map<string, Entry<Data>>;
    /** @type {Map<string, Member<Presence>>} By `sub`. */
    presence: Map<string, Member<Presence>>;
    /** The channel takes no more writes. */
    closed: boolean;
    /** @param {ChannelSnapshot<Data, Presence>} [snapshot] The default is that of an unused channel. */
    constructor({ entries, presence, closed }?: ChannelSnapshot<Data, Presence>);
    /**
     * Takes the next event. One that is about none of the three changes nothing.
     * @param {StreamEvent} event
     * @returns {"entries" | "presence" | "closed" | undefined} The field that it was about.
     */
    apply(event: StreamEvent): "entries" | "presence" | "closed" | undefined;
}
