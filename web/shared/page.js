// What every page does: put up the header, follow streams into models, and draw when they change.

import { VENUES } from "../venues.js";
import { find, h, render } from "./dom.js";
import { HUB_URL } from "./hub.js";
import { spelled } from "./words.js";

/** @import { Tidewire } from "./hub.js" */

const CONNECTION = {
  idle: "Not connected",
  connecting: "Connecting",
  live: "Live",
  reconnecting: "Reconnecting",
  closed: "Not connected",
};

/** Whether the page has its layout for phones. */
export const narrow = matchMedia("(width < 44rem)");

/** Often enough for times that are told in minutes. */
const CLOCK_MS = 20_000;

/**
 * Fills in `<header class="masthead">`.
 * @param {string} here the path, within the hub, of the link to mark as current
 */
export function showHeader(here) {
  const link = (/** @type {string} */ path) => ({ href: HUB_URL + path, "aria-current": path === here && "page" });
  render(
    find(".masthead"),
    h("a.skip", { href: "#main" }, "Skip to the content"),
    h(
      "a.brand",
      link("/"),
      h("img", { src: `${HUB_URL}/web/shared/icon.svg`, alt: "", width: 30, height: 30 }),
      "Tidewire",
    ),
    h(
      "nav",
      { "aria-label": "Venues" },
      VENUES.map(({ path }) => path && h("a", link(path), spelled(path.slice(1)))),
    ),
    h("p.connection", { role: "status" }),
  );
}

/**
 * Keeps the header's light in step with a client.
 * @param {Pick<Tidewire, "status" | "onStatus">} hub
 */
export function showConnection(hub) {
  const light = find(".connection");
  function show() {
    const { state, transport } = hub.status;
    document.documentElement.dataset.connection = state;
    light.title = state === "live" ? `Connected by ${transport}` : "";
    render(light, CONNECTION[state]);
  }
  show();
  return hub.onStatus(show);
}

/**
 * Calls `draw` now, as time passes, and after the function that it returns is called: at most once a frame, and
 * not while the tab is hidden.
 * @param {() => void} draw
 */
export function painter(draw) {
  let due = false;
  function redraw() {
    if (due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      draw();
    });
  }
  setInterval(redraw, CLOCK_MS);
  addEventListener("resize", redraw);
  redraw();
  return redraw;
}

/** @typedef {import("./hub.js").StreamEvent} StreamEvent */

/**
 * How a stream becomes state. It must not matter where the snapshot ends and the events begin.
 * @template State
 * @typedef {object} Model
 * @property {(snapshot: any, reason?: string) => State} load `reason` is set when it is a resync
 * @property {(state: State, event: StreamEvent) => void} apply changes the state in place
 * @property {(state: State, hub: Tidewire) => Promise<void>} [complete] fetches what a snapshot lacks, while
 *   events go on
 */

/**
 * Follows a stream into a model. `state` is absent until the first snapshot; `error` is why the stream ended.
 * @template State
 * @param {Tidewire} hub
 * @param {string} stream
 * @param {Model<State>} model
 * @param {(event?: StreamEvent) => void} changed
 */
export function watch(hub, stream, model, changed) {
  /** @type {{ state?: State, error?: Error, close(): void }} */
  const watched = { close: () => following.close() };
  /** @type {import("./hub.js").FollowOptions} */
  const handlers = {
    async snapshot(snapshot, { reason }) {
      watched.state = model.load(snapshot, reason);
      changed();
      await model.complete?.(watched.state, hub);
      changed();
    },
    event(event) {
      // Erased text may have been copied anywhere in the state, and a new snapshot has none of it.
      if (event.name === "event.redacted") {
        for (const dialog of document.querySelectorAll("dialog")) if ("quotes" in dialog.dataset) dialog.close();
        following.close();
        following = hub.follow(stream, handlers);
        return;
      }
      if (watched.state) model.apply(watched.state, event);
      changed(event);
    },
    end(error) {
      watched.error = error;
      changed();
    },
  };
  let following = hub.follow(stream, handlers);
  return watched;
}
