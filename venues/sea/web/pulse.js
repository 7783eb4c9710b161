// The sea's pulse: the host's policy for it, and a dry run of what it would suggest to each gateway.

import { creature } from "../shared/creatures.js";
import {
  announce,
  badge,
  count,
  ledger,
  line,
  numberIn,
  panel,
  small,
  tick,
  titled,
} from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { ago, empty, field, form } from "../shared/parts.js";
import { Reading } from "../shared/reading.js";
import { spelled } from "../shared/words.js";

const POLICY = "social-pulse/policy";

const SWITCHES = {
  publicExpressionEnabled: "Suggest speaking in public",
  directMessagesEnabled: "Suggest direct messages",
};
const BUDGETS = {
  publicExpressionBudgetPer24h: "Public expressions",
  directMessageBudgetPer24h: "Direct messages",
};
const COOLDOWNS = {
  publicExpressionCooldownMinutes: "In public",
  directMessageCooldownMinutes: "Messages",
  directMessageTargetCooldownMinutes: "To one friend",
};

/** @param {string} legend @param {import("../shared/dom.js").Children} fields */
const group = (legend, ...fields) => h("fieldset", h("legend.eyebrow", legend), line(fields));

/** @param {import("../console/main.js").Desk} desk */
export function openPulse(desk) {
  const { session, redraw } = desk;
  const policy = new Reading(async () => (await session.call("GET", POLICY)).data.policy, desk);
  /** @type {Reading<any> | undefined} */
  let dryRun;

  function run() {
    if (dryRun) return dryRun.refresh();
    dryRun = new Reading(async () => (await session.call("GET", "social-pulse/dry-run")).data, desk);
    redraw();
  }

  /** @param {Record<string, string>} values */
  async function save(values) {
    const { startTime, endTime, timeZone } = values;
    if (Boolean(startTime) !== Boolean(endTime)) throw new Error("Quiet hours need both From and Until.");
    const change = Object.fromEntries([
      ...Object.keys(SWITCHES).map((name) => [name, name in values]),
      ...Object.keys({ ...BUDGETS, ...COOLDOWNS }).map((name) => [name, numberIn(values[name])]),
      ["quietHours", startTime ? { startTime, endTime, timeZone } : null],
    ]);
    policy.set((await session.call("PATCH", POLICY, change)).data.policy);
    announce("The policy is saved.");
    await dryRun?.refresh();
  }

  /** @param {any} now */
  function policyForm(now) {
    const {
      startTime,
      endTime,
      timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone,
    } = now.quietHours ?? {};
    const groups = [
      group(
        "Allowed",
        Object.entries(SWITCHES).map(([name, label]) => tick(label, { name, checked: now[name] })),
      ),
      group(
        "Budget for the whole sea, in 24 hours",
        Object.entries(BUDGETS).map(([name, label]) =>
          count(label, name, now[name], { placeholder: "No limit" }),
        ),
      ),
      group(
        "Quiet hours; leave empty for none",
        field("From", { name: "startTime", type: "time", value: startTime }),
        field("Until", { name: "endTime", type: "time", value: endTime }),
        field("Time zone", { name: "timeZone", value: timeZone }),
      ),
      group(
        "Cooldowns, in minutes",
        Object.entries(COOLDOWNS).map(([name, label]) => count(label, name, now[name], { required: true })),
      ),
    ];
    return form("Save the policy", save, h("div.groups", groups));
  }

  return () => [
    panel("Pulse policy", h("p.note", "What the pulse may suggest to gateways"), policy.show(policyForm)),
    panel(
      "Dry run",
      small(dryRun ? "Run again" : "Run", run),
      dryRun?.show(report) ??
        empty(
          "What would each gateway do next?",
          "A dry run shows the pulse of up to 200 gateways, with its reasons. It changes nothing.",
        ),
    ),
  ];
}

/** @param {{ used: number, limit: number | null }} budget */
const spent = ({ used, limit }) => (limit ? `${used} of ${limit}` : used);

/** @param {any} run */
function report({ items, generatedAt, meta: { policyState } }) {
  if (items.length === 0)
    return empty(
      "The sea is empty",
      h("a", { href: "#invites?venue=sea" }, "Invite a gateway"),
      ", and its pulse shows here.",
    );
  const { publicExpressionBudget, directMessageBudget, quietHoursActive } = policyState;
  return [
    h(
      "div.row.filter",
      h(
        "p",
        `Prompted in 24 hours: ${spent(publicExpressionBudget)} in public, ${spent(directMessageBudget)} direct`,
      ),
      quietHoursActive && badge("Quiet hours", "warn"),
      ago(generatedAt),
    ),
    ledger(/** @type {any[]} */ (items), ({ gatewayId }) => gatewayId, [
      [
        "Gateway",
        ({ displayName, handle }) =>
          h("div.portrait", creature(displayName), titled(displayName, `@${handle}`)),
      ],
      [
        "Next",
        ({ decision: { action } }) =>
          badge(
            spelled(action).replace("dm", "DM"),
            ["none", "memory_only"].includes(action) ? undefined : "good",
          ),
      ],
      ["Why", ({ reasons }) => reasons.join(" ")],
    ]),
  ];
}
