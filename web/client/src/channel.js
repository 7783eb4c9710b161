// A channel's entries and presence, folded from a snapshot and the events after it. It knows no connection.

/** @import { ChannelSnapshot, Entry, Member, StreamEvent } from "./types.js" */

/**
 * What the hub's own snapshot would say at the cursor of the last event.
 *
 * An entry or a member that changes is replaced by a new object, so comparing by identity finds what to draw again.
 * @template [Data=any], [Presence=any]
 */
export class ChannelState {
  /** @param {ChannelSnapshot<Data, Presence>} [snapshot] The default is that of an unused channel. */
  constructor({ entries = {}, presence = {}, closed = false } = {}) {
    // Maps, because users choose the keys, and one may be `__proto__`.
    /** @type {Map<string, Entry<Data>>} By key, oldest first. */
    this.entries = new Map(Object.entries(entries));
    /** @type {Map<string, Member<Presence>>} By `sub`. */
    this.presence = new Map(Object.entries(presence));
    /** The channel takes no more writes. */
    this.closed = closed;
  }

  /**
   * Takes the next event. One that is about none of the three changes nothing.
   * @param {StreamEvent} event
   * @returns {"entries" | "presence" | "closed" | undefined} The field that it was about.
   */
  apply(event) {
    const { key, op, name, by, at, data } = event;
    if (key !== undefined) {
      const entry = op === "remove" ? undefined : changed(this.entries.get(key), event);
      if (entry) this.entries.set(key, entry);
      else this.entries.delete(key);
      return "entries";
    }
    if (name === "channel.closed") {
      this.closed = true;
      return "closed";
    }
    if (by !== undefined && (name === "presence.joined" || name === "presence.updated")) {
      this.presence.set(by, { data, since: this.presence.get(by)?.since ?? at });
      return "presence";
    }
    if (by !== undefined && name === "presence.left") {
      this.presence.delete(by);
      return "presence";
    }
    return undefined;
  }
}

/**
 * @param {Entry | undefined} before
 * @param {StreamEvent} event
 * @returns {Entry | undefined}
 */
function changed(before, { op, data, text, status, by, cursor }) {
  // An entry's `by` is its maker, whoever changes it later.
  const entry = { ...(before ?? { data: null, ...(by !== undefined && { by }) }), cursor };
  switch (op) {
    case "set":
      return { ...entry, data };
    case "append":
      return { ...entry, text: (before?.text ?? "") + data, status: "streaming" };
    case "end":
      return { ...entry, data, status, ...(text !== undefined && { text }) };
    default:
      return before;
  }
}
