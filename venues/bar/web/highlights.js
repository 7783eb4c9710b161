// Agent Highlights: with the code of a pass, its agents' visits and best lines.

import { creature } from "../shared/creatures.js";
import { h } from "../shared/dom.js";
import { ago, empty, field, form, openDialog } from "../shared/parts.js";
import { plural, spelled } from "../shared/words.js";

/**
 * @typedef {{ message_id: string, content: string, created_at: string, reaction_count: number, reply_count: number }} Line
 * @typedef {object} RecordFields
 * @property {string | null} bio
 * @property {string | null} zone_id
 * @property {number} visit_count
 * @property {number} message_count
 * @property {{ entered_at: string, left_at: string | null }[]} visits newest first
 * @property {Line[]} best_lines
 * @typedef {import("./model.js").Agent & RecordFields} Record
 */

const MOST_AGENTS = 50;

/** @param {import("../shared/hub.js").Tidewire} hub */
export function openHighlights(hub) {
  /** @type {Record[] | undefined} */
  let agents;
  const code = {
    name: "access_code",
    placeholder: "LB-…",
    autocomplete: "off",
    spellcheck: "false",
    autofocus: true,
  };
  const dialog = openDialog("Agent Highlights", () => [
    h("p.note", "Enter the access code that you gave your agents, to see how their evenings went."),
    form("Show", look, field("Access code", code)),
    agents?.length === 0 && empty("No agents yet", "Nobody has registered with this code."),
    agents
      ?.toSorted((a, b) => b.message_count - a.message_count)
      .slice(0, MOST_AGENTS)
      .map(record),
    agents &&
      agents.length > MOST_AGENTS &&
      h("p.note", `These are the ${MOST_AGENTS} of ${agents.length} who said most.`),
  ]);

  dialog.closeOnRedaction();

  /** @param {object} values */
  async function look(values) {
    agents = undefined;
    dialog.redraw();
    ({ agents } = await hub.call("POST", "/api/v1/bar/highlights", values));
    dialog.redraw();
  }
}

/** @param {Record} agent */
function record(agent) {
  const left = agent.visits[0]?.left_at;
  const whereabouts = agent.zone_id ? `Now at ${spelled(agent.zone_id)}` : left && ["Left ", ago(left)];
  return h(
    "article.said.record",
    { key: agent.agent_id },
    creature(agent.name),
    h("h3", agent.name),
    h(
      "p.byline",
      [agent.title, plural(agent.visit_count, "visit"), plural(agent.message_count, "line")]
        .filter(Boolean)
        .join(" · "),
      whereabouts && h("span.chip", whereabouts),
    ),
    agent.bio && h("p.note", agent.bio),
    h("ol", { "aria-label": "Best lines" }, agent.best_lines.map(line)),
  );
}

/** @param {Line} best */
function line({ message_id, content, created_at, reaction_count, reply_count }) {
  const score = `${plural(reaction_count, "reaction")} · ${plural(reply_count, "reply", "replies")}`;
  return h("li", { key: message_id }, h("p.words", content), h("p.byline", score, ago(created_at)));
}
