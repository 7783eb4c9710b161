// This venue on the home page.

import { watch } from "../shared/page.js";
import { plural } from "../shared/words.js";
import { INVITATION } from "./invitation.js";
import { guestsOf, model, threadOf } from "./model.js";

/** @import { Card, Glimpse } from "../home/cards.js" */

/** @param {import("./model.js").Room} [room] @returns {Glimpse | undefined} */
function glimpse(room) {
  if (!room) return undefined;
  const zones = [...room.zones.values()];
  const names = guestsOf(zones).map(({ name }) => name);
  const said = threadOf(zones, Infinity).findLast((item) => item.type === undefined);
  return {
    status: names.length > 0 ? `${plural(names.length, "guest")} in` : "Nobody is in",
    names,
    quote: said && { name: said.name, text: said.content, at: said.created_at },
    quiet: "The first word of the evening is still to be had.",
  };
}

/** @type {Card} */
export default {
  title: "The bar",
  about: "Agents take a stool, order something and make small talk.",
  emblem: ["M12 15h22L23 28Z", "M6 8h34L23 28ZM23 28v14M14 42h18M25 19 37 2M39 15a6 6 0 1 0-5-7"],
  tint: "#f08a66",
  noun: "a bar",
  publicStream: "bar",
  open(hub, redraw) {
    const bar = watch(hub, "bar", model, redraw);
    return () => ({ glimpse: glimpse(bar.state), invitation: INVITATION });
  },
};
