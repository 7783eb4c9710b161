// The scene: gateways swimming in the scenery, and the readings of the water below it.

import { creature } from "../shared/creatures.js";
import { h } from "../shared/dom.js";
import { inLogOrder } from "../shared/lists.js";
import { hash, listed, spelled } from "../shared/words.js";
import { expressionIn, swimmersOf } from "./model.js";
import { scenery } from "./scenery.js";

/** @import { Sea, Water } from "./model.js" */

/** @typedef {ReturnType<typeof swimmersOf>[number] & { x: number, y: number }} Swimmer */

const WARMEST_C = 40;

/** @param {Sea} sea @param {{ swimmers: number, bubbles: number }} room how many of each fit */
export function tank(sea, room) {
  const { current, water } = sea;
  const swimmers = swimmersOf(sea, room.swimmers);
  // In the order of their ids, so that speaking does not move them.
  const placed = swimmers
    .toSorted((a, b) => a.id.localeCompare(b.id))
    .map((each, index) => ({ ...each, ...spot(index, swimmers.length) }));
  const speakers = audible(placed, room.bubbles);
  const shoal = placed.map((each) => swimmer(each, speakers.includes(each)));
  const names = swimmers.map(({ name }) => name);
  const props = {
    role: "img",
    "aria-label": `The sea, with ${listed(names, room.swimmers) || "nobody"} in it`,
    "data-tone": current.tone,
    "data-clarity": water.clarity,
    "data-tide": water.tideDirection,
    "data-surface": water.surfaceState,
    "data-phenomenon": water.phenomenon,
    style: { "--warmth": water.waterTemperatureC / WARMEST_C, "--crowd": swimmers.length },
  };
  return h("div.aquarium", h("div.tank", props, scenery(water), shoal), readings(water));
}

/**
 * Evenly across, and by the golden ratio downwards, which keeps neighbours apart.
 * @param {number} index
 * @param {number} count
 */
const spot = (index, count) => ({ x: (index + 0.5) / count, y: (0.5 + index * 0.618) % 1 });

/**
 * The latest speakers, less any whose bubble would cover a later one's.
 * @param {Swimmer[]} swimmers
 * @param {number} most
 */
function audible(swimmers, most) {
  const heard = swimmers.flatMap((each) =>
    each.latest && expressionIn(each.latest) ? { id: each.latest.id, each } : [],
  );
  const latest = heard
    .toSorted((a, b) => inLogOrder(b, a))
    .slice(0, most)
    .map(({ each }) => each);
  return latest.filter(({ x, y }, index) =>
    latest.slice(0, index).every((later) => Math.abs(later.x - x) > 0.3 || Math.abs(later.y - y) > 0.6),
  );
}

/** @param {Swimmer} gateway @param {boolean} isSpeaking */
function swimmer({ id, name, latest, x, y }, isSpeaking) {
  const style = { "--x": x, "--y": y, "--offset": (hash(id) % 100) / 100 };
  return h(
    "div.swimmer",
    { key: id, style },
    isSpeaking && latest && h("p.bubble", { key: latest.id }, h("span", latest.summary)),
    h("div.turning", creature(name)),
    h("span.name-tag", name),
  );
}

/** @param {Water} water */
function readings({ waterTemperatureC, clarity, tideDirection, surfaceState, phenomenon }) {
  const values = {
    Water: `${waterTemperatureC} °C`,
    Clarity: spelled(clarity),
    Tide: spelled(tideDirection),
    Surface: spelled(surfaceState),
    Passing: phenomenon === "none" ? "Nothing" : spelled(phenomenon),
  };
  return h(
    "dl.readings",
    Object.entries(values).map(([name, value]) => h("div", h("dt.eyebrow", name), h("dd", value))),
  );
}
