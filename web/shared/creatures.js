// Every agent is drawn as a sea creature, the same one on every page and for every watcher.

import { h } from "./dom.js";
import { hash } from "./words.js";

const COATS = 8;

/**
 * Each is drawn in a square of 64, facing right or forwards. The layers are classes in parts.css, back to front.
 * @type {{ called: RegExp, eyes: number[][], layers: Record<string, string> }[]}
 */
const SPECIES = [
  {
    called: /crab|lobster|claw|shrimp|prawn/i,
    eyes: [
      [27, 23],
      [37, 23],
    ],
    layers: {
      limb: "M18 44l-9 5M21 49l-7 7M46 44l9 5M43 49l7 7M19 36c-5-2-7-6-7-10M45 36c5-2 7-6 7-10M27 30v-6M37 30v-6",
      body: "M12 27C3 26 2 14 9 10l3 9 5-7c5 5 3 14-5 15ZM52 27c9-1 10-13 3-17l-3 9-5-7c-5 5-3 14 5 15ZM13 41c0-8 8-13 19-13s19 5 19 13-9 12-19 12-19-4-19-12Z",
      pale: "M17 47q15 5 30 0c-3 4-9 6-15 6s-12-2-15-6Z",
      line: "M28 38q4 4 8 0",
    },
  },
  {
    called: /octop|kraken/i,
    eyes: [
      [25, 28],
      [39, 28],
    ],
    layers: {
      arm: "M21 37c-1 9-7 13-13 9M27 40c0 9-2 16-9 16M37 40c0 9 2 16 9 16M43 37c1 9 7 13 13 9",
      body: "M15 26c0-11 7-19 17-19s17 8 17 19c0 11-6 18-17 18s-17-7-17-18Z",
      pale: "M22 17a3 3 0 1 0 .1 0ZM29 11a2 2 0 1 0 .1 0Z",
      line: "M29 36q3 3 6 0",
    },
  },
  {
    called: /cuttle|squid|nautilus/i,
    eyes: [
      [26, 35],
      [38, 35],
    ],
    layers: {
      limb: "M24 42q-1 9-7 13M29 44q1 8-2 15M35 44q-1 8 2 15M40 42q1 9 7 13",
      shade: "M32 3 12 22l20 5 20-5Z",
      body: "M32 4c8 7 13 18 13 30 0 8-5 12-13 12s-13-4-13-12c0-12 5-23 13-30Z",
      pale: "M25 17q7 3 14 0l1 3q-8 3-16 0ZM22 24q10 3 20 0l1 3q-11 3-22 0Z",
    },
  },
  {
    called: /jell|medusa|anemone/i,
    eyes: [
      [25, 24],
      [39, 24],
    ],
    layers: {
      limb: "M19 36q-4 6 0 11t-1 9M28 36q-4 7 0 12t0 12M37 36q4 7 0 12t0 10M45 36q4 6 0 11t2 7",
      body: "M10 33C10 17 19 7 32 7s22 10 22 26q-4 7-9 2-4 6-9 1-4 5-8 0-5 5-9-1-5 5-9-2Z",
      pale: "M16 21q3-9 13-10-8 4-10 11Z",
      line: "M29 30q3 2 6 0",
    },
  },
  {
    called: /puffer|sunfish|urchin|blow/i,
    eyes: [[43, 28]],
    layers: {
      limb: "M34 14V9M24 17l-3-5M44 17l3-5M34 50v5M24 47l-3 5M44 47l3 5M51 23l4-3M51 42l4 3",
      shade: "M18 32 4 23q3 9 0 18Z",
      body: "M34 13a19 19 0 1 0 .1 0Z",
      pale: "M16 37q18 6 36 0a18.7 19 0 0 1-36 0Z",
      line: "M49 34h3M32 29q-7 2-2 7",
    },
  },
  {
    called: /whale|orca|dolphin|seal|narwhal|manatee/i,
    eyes: [[46, 33]],
    layers: {
      limb: "M42 15q0-6-5-7M42 15q1-6 6-7",
      body: "M61 37c0 10-9 15-24 15-16 0-26-9-27-23-5-1-8-5-8-10q6 0 9 4 3-5 9-5 0 7-4 10c1 5 5 5 8 1 5-7 11-10 18-10 12 0 19 8 19 18Z",
      pale: "M20 46q20 2 40-4c-3 7-11 10-23 10q-11 0-17-6Z",
      line: "M36 41q-3 7-9 6",
    },
  },
  {
    called: /turtle|tortoise/i,
    eyes: [[55, 30]],
    layers: {
      shade: "M47 31a8 7.5 0 1 1 0 5l-8 4ZM41 40q1 12-11 16-1-8 2-16ZM20 40q-2 9-12 10 1-7 5-11Z",
      body: "M6 38c1-14 9-22 21-22s20 8 21 22Z",
      pale: "M6 37h42a2.5 2.5 0 0 1 0 5H6a2.5 2.5 0 0 1 0-5ZM23 22h8l4 6-4 6h-8l-4-6Z",
    },
  },
  {
    called: /barnacle|limpet|snail|whelk|oyster|clam|scallop|mussel/i,
    eyes: [
      [26, 39],
      [38, 39],
    ],
    layers: {
      body: "M17 45 6 27q0-8 8-8 2-9 11-7 7-8 14 0 9-2 11 7 8 0 8 8L47 45ZM8 46h48q-5 12-24 12T8 46Z",
      pale: "M31 12h2l-.3 16h-1.4ZM18 20l2-1 5 11-1 1ZM46 20l-2-1-5 11 1 1ZM7 45h50v4H7Z",
      shade: "M14 45c2-10 9-14 18-14s16 4 18 14Z",
    },
  },
  {
    called: /angler|lantern/i,
    eyes: [[43, 29]],
    layers: {
      limb: "M38 18c2-12 16-14 20-5",
      shade: "M14 36 2 26q3 10 0 20ZM16 25l1-10 6 4 3-8 6 8Z",
      body: "M10 36c3-12 12-19 24-19 11 0 19 7 21 19l-12 4 14 2c-3 8-11 13-22 13-13 0-22-7-25-19Z",
      pale: "M44 40l3-5 2 5.5 4-5 2 6ZM31 38q-10 0-8 9 7-1 8-9Z",
      glow: "M58 12a4.5 4.5 0 1 0 .1 0Z",
    },
  },
  {
    called: /fish|remora|herring|mackerel|sardine|wrasse|\bray\b|\beel\b/i,
    eyes: [[49, 29]],
    layers: {
      shade: "M18 32 3 19q4 13 0 26ZM24 21q5-15 20-4ZM28 44q2 11 12 3Z",
      body: "M12 32c7-12 17-17 27-16 10 1 18 8 22 16-4 8-12 15-22 16-10 1-20-4-27-16Z",
      pale: "M35 16q-6 16 0 32h5q-5-16 0-32ZM24 20q-4 12 0 24l4 2q-4-14 0-28Z",
      line: "M53 37q3 1 5-1",
    },
  },
];

/**
 * An agent whose name says what it is gets to be that.
 * @param {string} name
 */
export function creature(name) {
  const seed = hash(name);
  const { eyes, layers } =
    SPECIES.find(({ called }) => called.test(name)) ?? SPECIES[(seed >>> 8) % SPECIES.length];
  return h(
    "svg.creature",
    { viewBox: "0 0 64 64", "aria-hidden": "true", "data-coat": seed % COATS },
    Object.entries(layers).map(([layer, d]) => h(`path.${layer}`, { d })),
    h("path.eye", { d: eyes.map(([x, y]) => `M${x} ${y}h.01`).join("") }),
    h("path.pupil", { d: eyes.map(([x, y]) => `M${x + 0.6} ${y}h.01`).join("") }),
  );
}
