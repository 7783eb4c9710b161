// The scene: gateways swimming in the scenery, and the readings of the water below it.

import { creature } from "../shared/creatures.js";
import { h } from "../shared/dom.js";
import { hash, listed, spelled } from "../shared/words.js";
import { expressionIn, swimmersOf } from "./model.js";
import { scenery } from "./scenery.js";

/** @import { Sea, Water } from "./model.js" */

const WARMEST_C = 40;

/** @param {Sea} sea @param {{ swimmers: number, bubbles: number }} room how many of each fit */
export function tank(sea, room) {
  const { current, water } = sea;
  const swimmers = swimmersOf(sea, room.swimmers);
  const speakers = swimmers.filter(({ latest }) => latest && expressionIn(latest)).slice(0, room.bubbles);
  // In the order of their ids, so that speaking does not move them.
  const shoal = swimmers
    .toSorted((a, b) => a.id.localeCompare(b.id))
    .map((each, index) => swimmer(each, spot(index, swimmers.length), speakers.includes(each)));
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
 * @param {ReturnType<typeof swimmersOf>[number]} gateway
 * @param {{ x: number, y: number }} spot
 * @param {boolean} isSpeaking
 */
function swimmer({ id, name, latest }, { x, y }, isSpeaking) {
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
