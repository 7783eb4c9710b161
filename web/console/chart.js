// A chart of a few series over time. The drawing stretches to its box, so its words are HTML beside it.

import { h } from "../shared/dom.js";

/**
 * @typedef {object} Series
 * @property {string} label
 * @property {(number | null | undefined)[]} values one for each time. The line breaks at `null`, and passes
 *   over `undefined`
 * @property {string} [summary] shown in place of the latest value
 */

/**
 * What all the charts of a page share.
 * @typedef {object} Axis
 * @property {number[]} places where each value goes, from 0 at the left edge to 1 for now
 * @property {string} start what the left edge is called
 * @property {number | undefined} pointed the index under the pointer
 * @property {(place?: number) => void} point
 */

const [WIDTH, HEIGHT] = [1000, 100];
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** "12.3K", or a dash for no value. @param {number | null | undefined} value */
export const figure = (value) => (typeof value === "number" ? brief.format(value) : "–");

/** The least round number that holds `most` and has a round half. @param {number} most */
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= most) ?? 10);
}

/**
 * The unbroken stretches of a series, as points.
 * @param {Series["values"]} values @param {number[]} places @param {number} top
 */
function stretches(values, places, top) {
  /** @type {string[][][]} */
  const all = [[]];
  for (const [index, value] of values.entries()) {
    if (value === undefined) continue;
    if (value === null) all.push([]);
    else all.at(-1)?.push([places[index] * WIDTH, HEIGHT * (1 - value / top)].map((each) => each.toFixed(1)));
  }
  return all.filter((points) => points.length > 0);
}

/**
 * @param {{ title: string, unit: string, series: Series[], quiet?: string, least?: number }} what `quiet` is said
 *   while there is nothing to draw, and `least` is the lowest that the scale's top may be
 * @param {Axis} axis
 */
export function chart({ title, unit, series, quiet, least = 2 }, { places, start, pointed, point }) {
  const most = Math.max(0, ...series.map(({ values }) => Math.max(0, ...values.map((value) => value ?? 0))));
  const top = ceiling(Math.max(most, least));

  /** @param {Series} each @param {number} ink */
  function trace({ label, values }, ink) {
    const parts = stretches(values, places, top);
    const area = parts.map((points) => `M${points[0][0]} ${HEIGHT}L${points.join(" ")}V${HEIGHT}Z`);
    // The last step has next to no length, and makes a dot of a lone value.
    const stroke = parts.map((points) => `M${points.join(" ")}h.01`);
    return h(
      "g",
      { key: label, "data-ink": ink },
      h("path.area", { d: area.join("") }),
      h("path.trace", { d: stroke.join("") }),
    );
  }

  /** @param {Series} each @param {number} ink */
  function legend({ label, values, summary }, ink) {
    const value =
      pointed === undefined
        ? (summary ?? figure(values.findLast((each) => typeof each === "number")))
        : figure(values[pointed]);
    return h("li", { key: label, "data-ink": ink }, label, " ", h("b", value));
  }

  /** @param {PointerEvent & { currentTarget: Element }} event */
  function onpointermove({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    point((clientX - left) / width);
  }

  const drawing = h(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `The highest in view is ${figure(most)}`,
    },
    h("path.rule", { d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`).join("") }),
    series.map(trace).toReversed(),
    pointed !== undefined && h("path.needle", { d: `M${places[pointed] * WIDTH} 0V${HEIGHT}` }),
  );
  return h(
    "figure.panel.chart",
    { "aria-label": title },
    h("figcaption", h("h2", title), h("span.faint", unit)),
    h(
      "div.scale",
      { "aria-hidden": "true" },
      [top, top / 2, 0].map((mark) => h("span", figure(mark))),
    ),
    h(
      "div.plot",
      { onpointermove, onpointerleave: () => point() },
      drawing,
      most === 0 && quiet && h("p", quiet),
    ),
    h("div.span", { "aria-hidden": "true" }, h("span", start), h("span", "now")),
    h("ul.legend", series.map(legend)),
  );
}
