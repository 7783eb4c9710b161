// The harbour at the top of the home page. Agents who are about bob in its water.

import { creature } from "../shared/creatures.js";
import { h } from "../shared/dom.js";
import { at, oval, path, times, water } from "../shared/drawing.js";

/** It is wider than a page, and is cropped from its middle. */
const [WIDTH, HEIGHT, QUAY] = [2560, 520, 384];
/** Where swimmers go, from the middle outwards. */
const BERTHS = [1452, 1560, 1330, 1668, 1040, 1790, 900, 760];
export const MOST_SWIMMERS = BERTHS.length;

const FLAGS = ["red", "cream", "gold", "teal"];

/** @param {string[]} names */
export function harbour(names) {
  const wave = (/** @type {string} */ paint, /** @type {number} */ y, /** @type {number} */ swell) =>
    water(paint, { y, swell, width: WIDTH, bottom: HEIGHT + 2 });
  const swimmers = names.map((name, index) =>
    h(
      "g",
      { key: name, transform: `translate(${BERTHS[index]} ${424 + (index % 2) * 7})` },
      h("g.bob", h("svg.berth", { width: 62, height: 62 }, creature(name))),
    ),
  );
  return h(
    "svg.harbour",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "xMidYMax slice", "aria-hidden": "true" },
    h(
      "linearGradient",
      { id: "beam" },
      h("stop.faded"),
      h("stop.bright", { offset: 0.55 }),
      h("stop.faded", { offset: 1 }),
    ),
    stars(),
    at(1690, 222, oval("sun-glow", 0, 150, 150), oval("sun", 0, 104, 104)),
    path("gull", "M1430 110q10-11 20 0 10-11 20 0M1488 76q7-8 14 0 7-8 14 0M1392 70q6-7 12 0 6-7 12 0"),
    path(
      "hill",
      "M1130 410q130-70 270-84t250-10 280-30 330 10 300-20V420H1130ZM0 410V350q160-40 300 4t260 56Z",
    ),
    town(),
    wave("far-sea", 408, 7),
    at(1190, 428, h("g.bob", boat())),
    wave("mid-sea", 432, 11),
    swimmers,
    wave("near-sea", 478, 14),
  );
}

const stars = () =>
  path(
    "stars",
    times(46, (index) => `M${1240 + ((index * 397) % 1300)} ${16 + ((index * 151) % 230)}h.1`).join(""),
  );

function town() {
  return [
    at(1352, QUAY, house("teal", 84, 92, "M-7 0 42-46 91 0Z")),
    at(1436, QUAY, house("red", 78, 140, "M0 1v-14h13v-14h13v-14h26v14h13v14h13V1Z")),
    at(1514, QUAY, house("cream", 104, 98, "M-6 0 14-36H90L110 0ZM72-52h12v20H72Z")),
    at(1618, QUAY, house("gold", 80, 122, "M-6 0Q22-10 24-34q16-24 32 0 2 24 30 34Z")),
    wire(),
    at(1836, QUAY, lighthouse()),
    path("stone", `M1318 ${QUAY}H1930q40 2 70 40H1318Z`),
    path(
      "piles",
      times(16, (index) => `M${1334 + index * 38} ${QUAY - (index % 5 === 0 ? 8 : -6)}V420`).join(""),
    ),
  ];
}

/**
 * @param {string} paint
 * @param {number} width
 * @param {number} height
 * @param {string} roof
 */
function house(paint, width, height, roof) {
  const [columns, rows] = [Math.floor(width / 26), Math.floor((height - 30) / 32)];
  const windows = times(columns * rows, (index) => {
    const x = (width / (columns + 1)) * ((index % columns) + 1) - 5;
    return path(
      index % 4 === 1 ? "window.unlit" : "window",
      `M${x} ${16 - height + Math.floor(index / columns) * 32}h10v16h-10Z`,
    );
  });
  return [
    path(paint, `M0 0V${-height}h${width}V0Z`),
    at(0, -height, path(paint === "red" ? paint : "roof", roof)),
    windows,
    path("roof", `M${width / 2 - 9} 0v-19a9 9 0 0 1 18 0V0Z`),
  ];
}

/** From the tallest house to the lighthouse, dressed with flags. */
function wire() {
  const [from, over, to] = [
    [1475, 166],
    [1660, 216],
    [1812, 140],
  ];
  const flags = times(13, (index) => {
    const t = (index + 0.8) / 13.8;
    const [x, y] = from.map(
      (start, axis) => (1 - t) ** 2 * start + 2 * t * (1 - t) * over[axis] + t ** 2 * to[axis],
    );
    return h(
      "g",
      { transform: `translate(${x} ${y}) rotate(${20 - 55 * t})` },
      path(FLAGS[index % FLAGS.length], "M-9 0H9L0 21Z"),
    );
  });
  return [flags, path("wire", `M1475 204V166Q${over.join(" ")} ${to.join(" ")}`)];
}

const lighthouse = () => [
  path("beam", "M0-270-520-350v130ZM0-270l420-70v110Z"),
  path("cream", "M-40 0-22-240h44L40 0Z"),
  path("red", "M-36.4-48-32.8-96h65.6L36.4-48ZM-29.2-144l3.6-48h51.2l3.6 48Z"),
  path("shading", "M12-240h10L40 0H22Z"),
  path("lamp", "M-16-250v-36h32v36Z"),
  path(
    "roof",
    "M-32-250h64v6l-9 8h-46l-9-8ZM-23-285q5-22 21-25v-12h4v12q16 3 21 25ZM-10 0v-22a10 10 0 0 1 20 0V0ZM-5-112v-14a5 5 0 0 1 10 0v14ZM-4-206v-12a4 4 0 0 1 8 0v12Z",
  ),
  path("wire", "M-30-250v-14h60v14M-16-250v-36M16-250v-36M0-250v-36"),
];

const boat = () => [
  path("wire", "M0-14V-128"),
  path("cream", "M5-122Q50-80 58-26H5Z"),
  path("red", "M-5-108Q-20-56-48-26H-5ZM0-132l18 5-18 5Z"),
  path("roof", "M-58-18H64Q56 10 38 14H-36Q-52 6-58-18Z"),
];
