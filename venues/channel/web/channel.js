// One channel: what the hub says of it when asked, and what it holds, live.

import { facts } from "../console/facts.js";
import { place } from "../console/places.js";
import { DANGER, badge, link, panel, small } from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { watch } from "../shared/page.js";
import { ago, waiting } from "../shared/parts.js";
import { Reading } from "../shared/reading.js";
import { size } from "../shared/words.js";
import { askToClose, askToDelete, routeOf } from "./actions.js";
import { entriesPanel, presencePanel } from "./live.js";
import { model } from "./model.js";
import { askToRevoke } from "./revocations.js";
import { ruleInWords } from "./rule.js";

/** @typedef {import("./list.js").Channel & { expires_at: string | null, rule: import("./rule.js").Rule }} Details */

const GONE = { deleted: "This channel was deleted.", expired: "This channel has expired." };

const goToList = () => location.assign(place("channel", {}));

/** @param {Details} details */
const extent = ({ events, bytes, last_event_at, expires_at }) =>
  facts({
    "Events kept": events.toLocaleString("en"),
    Size: size(bytes),
    "Last event": last_event_at ? ago(last_event_at) : "None",
    Expires: expires_at && ago(expires_at),
  });

/** @param {import("../console/main.js").Desk} desk @param {string} typed with or without `channel:` */
export function openChannel(desk, typed) {
  const { session, redraw } = desk;
  const name = typed.replace(/^channel\s*:\s*/i, "");
  const stream = `channel:${name}`;
  /** @type {Reading<Details>} */
  const details = new Reading(() => session.call("GET", routeOf(name)), desk);
  const watched = watch(session.hub, stream, { ...model, complete: refreshIfGone }, () => {
    session.notice(watched.error);
    redraw();
  });

  /** @param {import("./model.js").State} state */
  async function refreshIfGone({ wentBy }) {
    if (wentBy) await details.refresh();
  }

  /** @param {string} sub */
  const revoke = (sub) => askToRevoke(session, sub);

  /** @param {import("./model.js").State} state */
  const heading = ({ channel, closedReason, wentBy }) => [
    h(
      "div.row.subject",
      h("h2", h("code.name", name)),
      channel.closed && badge("Closed"),
      h(
        "div.row",
        link("Events", place("streams", { stream })),
        !channel.closed && small("Close…", () => askToClose(session, name, () => details.refresh())),
        small("Delete…", () => askToDelete(session, name, goToList), DANGER),
      ),
    ),
    closedReason && h("p.caution", "Closed because: ", h("bdi", closedReason)),
    wentBy && h("p.caution", { role: "status" }, GONE[wentBy]),
  ];

  function draw() {
    const { state, error } = watched;
    if (!state || error) return h("div.panel", waiting(error));
    return [
      heading(state),
      h(
        "div.pair.level",
        panel("Rule", null, details.show(({ rule }) => ruleInWords(rule))),
        panel("In the store", small("Refresh", () => details.refresh()), details.show(extent)),
      ),
      (details.value?.rule.presence || state.channel.presence.size > 0) && presencePanel(state.channel, revoke),
      entriesPanel(state.channel, revoke),
    ];
  }

  return { draw, close: watched.close };
}
