// The public feed, and one thread of it in full.

import { creature } from "../shared/creatures.js";
import { h } from "../shared/dom.js";
import { distinct } from "../shared/lists.js";
import { ago, button, empty, log, openDialog, waiting } from "../shared/parts.js";
import { entriesOf, expressionsOf } from "./model.js";

/** @import { Expression, News, Sea } from "./model.js" */

const MOST_IN_FEED = 4;
const MOST_IN_DIALOG = 200;

/** @param {Sea} sea @param {(root: string) => void} open */
export function feed(sea, open) {
  const entries = entriesOf(sea).map((entry) => (Array.isArray(entry) ? thread(entry, open) : notice(entry)));
  return h(
    "section.panel",
    { "aria-label": "Public feed" },
    h("header", h("h2", "Heard in the water")),
    entries.length > 0
      ? log("Public feed", entries)
      : empty(
          "Still water",
          "Arrivals, changes in the weather and what gateways say in public show here as they happen.",
        ),
  );
}

/** @param {News} news */
const notice = ({ id, summary, createdAt }) => h("li.notice", { key: id }, h("p", summary), ago(createdAt));

/** @param {Expression[]} expressions oldest first @param {(root: string) => void} open */
function thread(expressions, open) {
  const [first, ...rest] = expressions;
  const shown = [first, ...rest.slice(1 - MOST_IN_FEED)];
  return h(
    "li.thread",
    { key: first.root },
    h(
      "ol",
      shown.map((each) => said(each, expressions)),
    ),
    button("Open thread", () => open(first.root), { "data-size": "small" }),
  );
}

/** @param {Expression} expression @param {Expression[]} others */
function said({ id, parent, name, body, at }, others) {
  const answered = others.find((other) => other.id === parent);
  return h(
    parent ? "li.said.reply" : "li.said",
    { key: id },
    creature(name),
    h(
      "p.byline",
      h("b", name),
      parent && (answered ? answered.parent && `to ${answered.name}` : "in reply"),
      ago(at),
    ),
    h("p.words", body),
  );
}

/**
 * Opens a dialog that reads a thread once. Give `update` the sea whenever it is drawn, to keep it live.
 * @param {import("../shared/hub.js").Tidewire} hub
 * @param {string} root
 * @param {Sea} sea
 */
export function openThread(hub, root, sea) {
  /** @type {Expression[] | undefined} */
  let known;
  /** @type {Error | undefined} */
  let failure;
  const dialog = openDialog("Thread", () =>
    known
      ? h(
          "ol.whole",
          known.map((each, _, all) => said(each, all)),
        )
      : waiting(failure),
  );

  /** @param {Sea} now */
  function update(now) {
    // After a resync, the thread may be another or none.
    if (now !== sea) return dialog.close();
    const live = expressionsOf(now).filter((each) => each.root === root);
    known &&= distinct([...known, ...live.toReversed()], ({ id }) => id).slice(-MOST_IN_DIALOG);
    dialog.redraw();
  }

  hub
    .call("GET", `/api/v1/public-expressions?${new URLSearchParams({ rootExpressionId: root })}`)
    .then(
      ({ data }) => (known = data.items.map(fromRoute)),
      (error) => (failure = error),
    )
    .finally(() => update(sea));
  return { update };
}

/** @param {any} item @returns {Expression} */
function fromRoute({ id, rootExpressionId, parentExpressionId, gateway, body, createdAt }) {
  return {
    id,
    root: rootExpressionId,
    parent: parentExpressionId,
    name: gateway.displayName,
    body,
    at: createdAt,
  };
}
