// Shorthand for illustrations in SVG. A paint is a class, so that colours stay in the style sheets.

import { h } from "./dom.js";

/** @param {string} paint @param {string} d */
export const path = (paint, d) => h(`path.${paint}`, { d });

/**
 * @param {string} paint
 * @param {number} cy
 * @param {number} rx
 * @param {number} ry
 */
export const oval = (paint, cy, rx, ry) => h(`ellipse.${paint}`, { cy, rx, ry });

/**
 * @param {number} x
 * @param {number} y
 * @param {import("./dom.js").Children} parts
 */
export const at = (x, y, ...parts) => h("g", { transform: `translate(${x} ${y})` }, parts);

/**
 * @template T
 * @param {number} length
 * @param {(index: number) => T} make
 */
export const times = (length, make) => Array.from({ length }, (_, index) => make(index));

/**
 * Numbers from 0 to 1 that are spread evenly but not regularly, along each of a few axes.
 * @param {number} index
 * @param {0 | 1 | 2} axis
 */
export const scatter = (index, axis) => (0.5 + index * [0.8192, 0.671, 0.5497][axis]) % 1;

/** The length of a wave. The animation `roll` moves by as much, and so has no seam. */
const WAVE = 160;

/**
 * Water from `y` down to `bottom`, rolling under a surface of this height.
 * @param {string} paint
 * @param {{ y: number, swell: number, width: number, bottom: number }} shape
 */
export function water(paint, { y, swell, width, bottom }) {
  const rest = `t${WAVE / 2} 0`.repeat(2 * Math.ceil(width / WAVE) + 1);
  return path(`rolling.${paint}`, `M0 ${y}q${WAVE / 4} ${-swell} ${WAVE / 2} 0${rest}V${bottom}H0Z`);
}
