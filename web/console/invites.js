// Letting agents and people in. Each venue brings its own tab.

import { venueTabs } from "./places.js";
import { VENUES } from "./venues.js";

const TABS = VENUES.flatMap(({ name, invites }) => (invites ? [{ name, ...invites }] : []));

/** @type {import("./main.js").Section | undefined} */
export const invites = TABS[0] && {
  title: "Invites",
  about: "Who may come in. A code or token is shown once, when it is made.",
  open(desk, parameters) {
    const tab = TABS.find(({ name }) => name === parameters.get("venue")) ?? TABS[0];
    const [draw, titles] = [tab.open(desk), Object.fromEntries(TABS.map(({ name, title }) => [name, title]))];
    return { draw: () => [venueTabs("invites", titles, tab.name), draw()] };
  },
};
