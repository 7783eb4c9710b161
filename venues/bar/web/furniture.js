// The drawing of the room itself. Its colours are in bar.css.

import { h } from "../shared/dom.js";
import { at, oval, path, times } from "../shared/drawing.js";
import { hash } from "../shared/words.js";
import { CELL, WALL } from "./layout.js";

/** @import { Place } from "./layout.js" */

const BOTTLES = [
  "M-5 0v-17q0-4 3-6v-9h4v9q3 2 3 6V0Z",
  "M-7 0v-14q0-3 5-4v-6h4v6q5 1 5 4V0Z",
  "M-4 0q-9-10 2-17v-9h4v9q11 7 2 17Z",
];

/** @param {number} width @param {number} height */
export function room(width, height) {
  const planks = times(Math.ceil((height - WALL) / 27), (row) => {
    const y = WALL + row * 27;
    return `M0 ${y}h${width}${times(width / CELL.width, (n) => `M${n * CELL.width + ((row * 131) % 320)} ${y}v27`).join("")}`;
  });
  const bays = width / CELL.width;
  return [
    h("radialGradient", { id: "pool" }, h("stop.lit", { offset: 0.3 }), h("stop.unlit", { offset: 1 })),
    path("plank", planks.join("")),
    path("wall", `M0 0h${width}v${WALL}H0Z`),
    path("boards", times(width / 32, (n) => `M${n * 32 + 16} 0v${WALL}`).join("")),
    path("shadow", `M0 ${WALL}h${width}v8H0Z`),
    times(bays, (bay) => at(bay * CELL.width + 160, 0, shelves(bay), festoon())),
    times(bays - 1, (bay) => at((bay + 1) * CELL.width, 70, porthole())),
    at(36, 72, lifeRing()),
    at(width - 36, 72, anchor()),
  ];
}

/** @param {number} bay */
function shelves(bay) {
  const bottle = (/** @type {number} */ index) => {
    const seed = hash(`${index} in ${bay}`);
    const props = { d: BOTTLES[seed % BOTTLES.length], "data-tint": (seed >>> 4) % 4 };
    return seed % 11 !== 0 && at(-76 + (index % 9) * 19, index < 9 ? 72 : 114, h("path.bottle", props));
  };
  return [times(18, bottle), path("wood", "M-92 72h184v5H-92ZM-92 114h184v5H-92Z")];
}

function festoon() {
  const bulbs = times(6, (index) => {
    const along = (index + 0.5) / 6;
    return at(
      -160 + 320 * along,
      8 + 68 * along * (1 - along),
      oval("halo", 0, 11, 11),
      oval("bulb", 0, 3.5, 4.5),
    );
  });
  return [path("cord", "M-160 3Q0 37 160 3"), bulbs];
}

const porthole = () => [
  oval("brass", 0, 36, 36),
  oval("sky", 0, 29, 29),
  h("circle.sun", { cx: 10, cy: -11, r: 6 }),
  path("sea", "M-28.7 4q7-6 14.3 0t14.4 0 14.4 0 14.3 0a29 29 0 0 1-57.4 0Z"),
  h("circle.rivets", { r: 32.5, pathLength: 10 }),
];

const lifeRing = () => [h("circle.ring", { r: 15 }), h("circle.ring.bands", { r: 15, pathLength: 8 })];

const anchor = () =>
  path("iron", "M0-16a4 4 0 1 1 .1 0V20M-9-8H9M-16 6q1 14 16 14T16 6M-19 11l3-6 6 4M19 11l-3-6-6 4");

/** @param {Place} place */
export function counter({ width }) {
  const length = width - 100;
  return at(
    50,
    0,
    path("shadow", `M0 204h${length}l6 10H-6Z`),
    path("dark-wood", `M0 146h${length}v60H0Z`),
    path("boards", times(Math.floor(length / 54), (n) => `M${n * 54 + 27} 150v56`).join("")),
    path("rail", `M0 196h${length}`),
    h("rect.wood", { x: -12, y: 132, width: length + 24, height: 18, rx: 7 }),
  );
}

/**
 * What is behind a table's guests.
 * @param {Place} place
 * @param {boolean} isBooth
 */
export function nook({ x, y, zone }, isBooth) {
  const back = "M-130 146C-132 70 132 70 130 146";
  return at(
    x + CELL.width / 2,
    y,
    h("ellipse.pool", { cy: 140, rx: 200, ry: 125, "data-lit": zone.participants.length > 0 }),
    oval(isBooth ? "rug.plush" : "rug", 160, 146, 52),
    oval("fringe", 160, 136, 45),
    isBooth && [
      path("bench", back),
      h("path.tufts", { d: back, pathLength: 12 }),
      path("squab", "M-118 166C-120 98 120 98 118 166"),
    ],
  );
}

/** @param {{ x: number, y: number }} seat */
export const stool = ({ x, y }) =>
  at(
    x,
    y,
    oval("shadow", 52, 17, 5),
    path("legs", "M-10 28l-4 24M10 28l4 24M-12 43h24"),
    oval("cushion", 26, 19, 8),
  );

/**
 * Its candle burns while someone sits there.
 * @param {Place} place
 */
export function table({ x, y, zone }) {
  return at(
    x + CELL.width / 2,
    y,
    oval("shadow", 188, 46, 9),
    path("dark-wood", "M-7 160h14v20q16 2 20 9h-54q4-7 20-9Z"),
    oval("dark-wood", 153, 74, 24),
    oval("wood", 147, 74, 24),
    oval("grain", 147, 63, 18),
    path("candle", "M-4 143h8v13q-4 3-8 0Z"),
    zone.participants.length > 0 && [oval("halo", 138, 15, 15), path("flame", "M0 131q7 9 0 11-7-2 0-11Z")],
  );
}

/**
 * For a corner that has no table.
 * @param {{ x: number, y: number }} corner
 */
export function piano({ x, y }) {
  const sharps = times(15, (key) => (key % 7 === 2 || key % 7 === 6 ? "" : `M${-56 + key * 8} 132v7`));
  return at(
    x + 140,
    y,
    oval("shadow", 186, 88, 9),
    path("lacquer", "M-74 66h148v7h-4v55l6 4v18h-6v36h-8v-8H-62v8h-8v-36h-6v-18l6-4V73h-4Z"),
    path("grain", "M-60 82H60v36H-60ZM-54 156H54v15H-54Z"),
    path("candle", "M-66 132H66v12H-66ZM-17 94l16 2v24l-16-2ZM17 94 1 96v24l16-2Z"),
    path("sharps", sharps.join("")),
    at(48, 66, h("path.bottle", { d: BOTTLES[2], "data-tint": 1 })),
    at(
      122,
      188,
      oval("shadow", 0, 24, 6),
      path(
        "leaf",
        "M0-28C-14-50 6-70-4-104 20-76 2-54 4-28ZM-4-28C-28-40-12-62-30-80-2-68-12-48 0-28ZM4-28C10-50 22-50 26-78 36-48 16-46 8-28Z",
      ),
      path("cushion", "M-19-32h38v7h-3L12 0h-24l-4-25h-3Z"),
    ),
  );
}

const GLASSES = [
  ["M2 3h20L12 15ZM12 15v9M7 24h10", "M5 6h14l-7 8Z"],
  ["M5 6h12v18H5ZM17 10h4v9h-4", "M5 10h12v14H5Z"],
  ["M6 2h12c2 9-1 13-6 13S4 11 6 2ZM12 15v9M7 24h10", "M5.5 7h13c0 5-2 8-6.5 8s-6.5-3-6.5-8Z"],
];

/** @param {string} drink */
export function glass(drink) {
  const [outline, liquid] = GLASSES[hash(drink) % GLASSES.length];
  return h(
    "svg.glass",
    { key: drink, viewBox: "0 0 24 26", "aria-hidden": "true" },
    path("vessel", outline),
    h("path.bottle", { d: liquid, "data-tint": (hash(drink) >>> 4) % 4 }),
  );
}
