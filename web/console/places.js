// Links between the console's sections.

import { h } from "../shared/dom.js";

/**
 * A query string of those parameters that have a value.
 * @param {Record<string, string | undefined>} parameters
 */
export const query = (parameters) =>
  new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : [])));

/** @param {string} section @param {Record<string, string | undefined>} parameters */
export const place = (section, parameters) => `#${section}?${query(parameters)}`;

/**
 * Goes where a form leads. Its fields then show what the URL says, also after Back, and keep the focus.
 * @param {string} href @param {HTMLFormElement} form
 */
export function go(href, form) {
  location.hash = href;
  form.reset();
}

/**
 * Links to the same section for each venue.
 * @param {string} section @param {Record<string, string>} labels by venue @param {string} chosen
 */
export const venueTabs = (section, labels, chosen) =>
  h(
    "nav.tabs",
    { "aria-label": "Venue" },
    Object.entries(labels).map(([venue, label]) =>
      h("a", { href: place(section, { venue }), "aria-current": venue === chosen && "true" }, label),
    ),
  );
