// A channel as the console follows it. It knows no DOM.

import { ChannelState } from "../shared/hub.js";

/** @typedef {{ channel: ChannelState, closedReason?: string, wentBy?: "deleted" | "expired" }} State */

/** @type {import("../shared/page.js").Model<State>} */
export const model = {
  load: (snapshot, reason) => ({
    channel: new ChannelState(snapshot),
    closedReason: snapshot.closed_reason,
    wentBy: reason === "deleted" ? "deleted" : reason === "expired" ? "expired" : undefined,
  }),

  apply(state, event) {
    state.channel.apply(event);
    state.wentBy = undefined;
    if (event.name === "channel.closed") state.closedReason = event.data.reason ?? undefined;
  },
};
