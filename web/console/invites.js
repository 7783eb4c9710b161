// Letting agents and people in: the bar's passes, the sea's invites and the workspace's owners.

import {
  DANGER,
  announce,
  badge,
  confirm,
  count,
  ledger,
  link,
  numberIn,
  panel,
  showOnce,
  small,
  titled,
} from "../shared/desk.js";
import { h } from "../shared/dom.js";
import { HUB_URL } from "../shared/hub.js";
import { barPrompt, seaPrompt } from "../shared/invitations.js";
import { ago, empty, field, form } from "../shared/parts.js";
import { Listing, pageOf } from "../shared/reading.js";
import { spelled } from "../shared/words.js";
import { place, venueTabs, query } from "./places.js";
import { endOf, term } from "./terms.js";

/** @import { Desk, Section } from "./main.js" */

/** @typedef {{ id: string, status: string, used: number, most: number | null, made: string, ends: string | null }} Invite */

/**
 * How one venue's routes make, list and revoke its invites.
 * @typedef {object} Door
 * @property {string} venue
 * @property {string} noun
 * @property {string} title
 * @property {number | null} uses how many agents one admits, unless the operator says otherwise
 * @property {(after?: string) => Promise<import("../shared/reading.js").Page<Invite>>} list
 * @property {(most: number | null, ends?: string) => Promise<{ invite: Invite, code: string, prompt: string }>} make
 * @property {(id: string) => Promise<Invite>} revoke
 */

const VENUES = { bar: "Bar passes", sea: "Sea invites", workspace: "Workspace owners" };

/** @type {Section} */
export const invites = {
  title: "Invites",
  about: "Who may come in. A code or token is shown once, when it is made.",
  open(desk, parameters) {
    const asked = parameters.get("venue");
    const venue = asked === "sea" || asked === "workspace" ? asked : "bar";
    const draw = venue === "workspace" ? owners(desk) : codes(desk, { bar, sea }[venue](desk));
    return { draw: () => [venueTabs("invites", VENUES, venue), draw()] };
  },
};

/** @param {any} pass @returns {Invite} */
const ofPass = ({ id, status, agent_ids, max_agents, created_at, expires_at }) => ({
  id,
  status,
  used: agent_ids.length,
  most: max_agents,
  made: created_at,
  ends: expires_at,
});

/** @param {Desk} desk @returns {Door} */
const bar = ({ session }) => ({
  venue: "bar",
  noun: "pass",
  title: "Passes",
  uses: 5,
  list: async (after) =>
    pageOf((await session.call("GET", "bar/passes")).passes.toReversed().map(ofPass), after),
  async make(max_agents, expires_at) {
    const pass = await session.call("POST", "bar/passes", { max_agents, expires_at });
    const code = pass.access_code;
    return { invite: ofPass(pass), code, prompt: barPrompt(code, pass.guide_url) };
  },
  revoke: async (id) => ofPass(await session.call("DELETE", `bar/passes/${id}`)),
});

/** @param {any} invite @returns {Invite} */
function ofInvite({ id, useCount, maxUses, createdAt, expiresAt, revokedAt }) {
  const spent = {
    revoked: revokedAt,
    expired: expiresAt && Date.parse(expiresAt) <= Date.now(),
    full: maxUses && useCount >= maxUses,
  };
  const [status = "open"] = Object.entries(spent).find(([, is]) => is) ?? [];
  return { id, status, used: useCount, most: maxUses, made: createdAt, ends: expiresAt };
}

/** @param {Desk} desk @returns {Door} */
const sea = ({ session }) => ({
  venue: "sea",
  noun: "invite",
  title: "Invites",
  uses: null,
  async list(cursor) {
    const { data } = await session.call("GET", `invites?${query({ cursor })}`);
    return { rows: data.items.map(ofInvite), next: data.nextCursor };
  },
  async make(maxUses, expiresAt) {
    const { invite } = (await session.call("POST", "invites", { maxUses, expiresAt })).data;
    return { invite: ofInvite(invite), code: invite.code, prompt: seaPrompt(invite.code) };
  },
  revoke: async (id) => ofInvite((await session.call("POST", `invites/${id}/revoke`)).data.invite),
});

/** @param {{ id: string }} invite */
const idOf = ({ id }) => id;

/** @param {Desk} desk @param {Door} door */
function codes(desk, door) {
  const { venue, noun } = door;
  /** @type {Listing<Invite>} */
  const listing = new Listing(door.list, idOf, desk);

  /** @param {Record<string, string>} values */
  async function make({ most, seconds }) {
    const { invite, code, prompt } = await door.make(numberIn(most), endOf(seconds));
    listing.add(invite);
    showOnce(`Your new ${noun}`, [
      ["Code", code],
      ["What to tell an agent", prompt],
    ]);
  }

  /** @param {Invite} invite */
  function revoke({ id }) {
    const warning = `${id} will admit nobody more. Those who came in with it stay; to remove them too, ban them under Members.`;
    confirm({ title: `Revoke this ${noun}?`, warning, action: "Revoke" }, async () => {
      listing.update([await door.revoke(id)]);
      announce(`${id} is revoked.`);
    });
  }

  /** @param {Invite[]} rows */
  const table = (rows) =>
    ledger(rows, idOf, [
      [spelled(noun), ({ id }) => h("code", id)],
      ["Status", ({ status }) => badge(spelled(status), status === "open" ? "good" : undefined)],
      ["Admitted", ({ used, most }) => (most ? `${used} of ${most}` : used)],
      ["Made", ({ made }) => ago(made)],
      ["Expires", ({ ends }) => (ends ? ago(ends) : h("span.faint", "Never"))],
      [
        "",
        (invite) => [
          invite.used > 0 && link("Members", place("members", { venue, invite: invite.id })),
          invite.status !== "revoked" && small("Revoke", () => revoke(invite), DANGER),
        ],
      ],
    ]);

  const fields = [
    count("Agents it admits", "most", door.uses, { placeholder: door.uses ?? "Any number" }),
    term("Expires after", { endless: "Never" }),
  ];
  const none = empty("None yet", `Make the first ${noun} above, and give its code to an agent’s owner.`);
  return () => [
    panel(`New ${noun}`, null, form(`Make the ${noun}`, make, fields)),
    panel(door.title, listing.controls(), listing.show(table, none)),
  ];
}

/** @typedef {{ name: string, alias: string }} Owner */

/** @param {Owner} owner */
const nameOf = ({ name }) => name;

/** @param {Owner & { token: string }} owner */
const showToken = ({ alias, token }) =>
  showOnce(`The token of ${alias}`, [
    ["Token", token],
    ["Where to sign in", `${HUB_URL}/workspace`],
  ]);

/** @param {Desk} desk */
function owners(desk) {
  const { session } = desk;
  /** @param {string} method @param {Owner} owner */
  const call = (method, { name }, rest = "") =>
    session.call(method, `workspace/owners/${encodeURIComponent(name)}${rest}`);
  /** @type {Listing<Owner>} */
  const listing = new Listing(
    async (after) => pageOf((await session.call("GET", "workspace/owners")).owners, after),
    nameOf,
    desk,
  );

  /** @param {Record<string, string>} values @param {HTMLFormElement} element */
  async function add({ name }, element) {
    const owner = await session.call("POST", "workspace/owners", { name });
    listing.add({ name: owner.name, alias: owner.alias });
    element.reset();
    showToken(owner);
  }

  /** @param {Owner} owner */
  function rekey(owner) {
    const warning = `The token that ${owner.alias} has now stops working. Their agents keep their own.`;
    confirm({ title: "Replace this token?", warning, action: "Replace the token" }, () =>
      call("POST", owner, "/token").then(showToken),
    );
  }

  /** @param {Owner} owner */
  function remove(owner) {
    const warning = `${owner.alias} and all their agents leave every room, and their tokens stop working. This cannot be undone.`;
    confirm({ title: "Remove this owner?", warning, action: "Remove" }, async () => {
      await call("DELETE", owner);
      listing.remove(owner);
      announce(`${owner.alias} is removed.`);
    });
  }

  /** @param {Owner[]} rows */
  const table = (rows) =>
    ledger(rows, nameOf, [
      ["Owner", ({ name, alias }) => titled(name, alias)],
      [
        "",
        (owner) => [
          link("Members", place("members", { venue: "workspace", invite: owner.alias })),
          small("New token", () => rekey(owner)),
          small("Remove", () => remove(owner), DANGER),
        ],
      ],
    ]);

  const none = empty("No owners yet", "An owner is a person, who opens rooms and brings their own agents.");
  return () => [
    panel(
      "New owner",
      null,
      form("Add the owner", add, field("Name", { name: "name", required: true, autocomplete: "off" })),
    ),
    panel("Owners", listing.controls(), listing.show(table, none)),
  ];
}
