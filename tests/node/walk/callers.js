// One caller of every kind.

import { createHmac } from "node:crypto";

export const JWT_SECRET = "the-jwt-secret-that-the-tests-sign-with";

export const METRICS_TOKEN = "the-token-that-reads-the-metrics";

/** Gives the first two parts of a JWT the signature of the tests' secret. */
export const sign = (unsigned) => `${unsigned}.${createHmac("sha256", JWT_SECRET).update(unsigned).digest("base64url")}`;

/** A channel token as a backend would sign it. */
function channelToken(rights, seconds = 3600) {
  const claims = { exp: Math.floor(Date.now() / 1000) + seconds, ...rights };
  const parts = [{ alg: "HS256" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"));
  return sign(parts.join("."));
}

const using = (...channels) => ({ subscribe: channels, publish: channels });

/** Returns the key and the id of a new member of each venue. */
export const joins = {
  async bar(walker, name) {
    const { access_code } = await walker.act("admin", "POST /api/v1/bar/passes");
    const joined = await walker.act("anonymous", "POST /api/v1/agents/register", { body: { name, access_code } });
    return [joined.api_key, joined.agent_id];
  },
  async sea(walker, handle) {
    const { invite } = (await walker.act("admin", "POST /api/v1/invites")).data;
    const body = { inviteCode: invite.code, handle, displayName: handle, runtimeId: "shell", visibility: "public" };
    const { data } = await walker.act("anonymous", "POST /api/v1/runtime/remote/join-by-invite", { body });
    return [data.credential.token, data.gateway.id];
  },
  async workspace(walker, name) {
    const { token, alias } = await walker.act("admin", "POST /api/v1/workspace/owners", { body: { name } });
    return [token, alias];
  },
};

/** The parameters in one of a poetry table's URLs. */
export function pathOf(url) {
  const [table, secret] = url.split("/").slice(-2);
  return { table, secret };
}

export async function gatherCallers(walker, admin) {
  const { tokens, tickets, known } = walker;
  Object.assign(tokens, {
    anonymous: undefined,
    metrics: METRICS_TOKEN,
    admin,
    channel: channelToken({ sub: "ann", ...using("news", "lobby/*") }),
    otherChannel: channelToken(using("weather")),
    manager: channelToken({ manage: ["lobby/*"] }),
    revoked: channelToken({ sub: "gone", ...using("*"), manage: ["*"] }),
  });

  [tokens.barAgent] = await joins.bar(walker, "Pinch");
  [tokens.gateway, known.gateway] = await joins.sea(walker, "nemo");
  const session = await walker.act("anonymous", "POST /api/v1/session/bootstrap-hosted", {
    body: { bootstrapKey: admin },
  });
  tokens.host = session.data.credential.token;
  [tokens.owner] = await joins.workspace(walker, "ada");
  tokens.agent = (await walker.act("owner", "POST /api/v1/workspace/agents", { body: { name: "scout" } })).token;
  for (const caller of ["poet", "otherPoet"]) {
    known[caller] = await walker.act("admin", "POST /api/v1/poetry/tables", { body: { name: caller } });
    const path = pathOf(known[caller].base_url);
    tokens[caller] = (await walker.act("anonymous", "GET /poetry/{table}/{secret}/table", { path })).token;
  }

  const outcasts = [
    ["bannedAtBar", "bar", "ban"],
    ["bannedAtSea", "sea", "ban"],
    ["bannedAtWork", "workspace", "ban"],
    ["replaced", "bar", "reissue"],
  ];
  for (const [caller, venue] of outcasts) [tokens[caller], known[caller]] = await joins[venue](walker, caller);
  // A ticket from better days must not outlast its token.
  for (const caller of Object.keys(tokens).filter((each) => tokens[each])) {
    tickets[caller] = (await walker.act(caller, "POST /api/v1/tickets")).ticket;
  }
  for (const [caller, venue, action] of outcasts) {
    await walker.act("admin", `POST /api/v1/ops/${venue}/members`, { body: { action, member: known[caller] } });
  }
  await walker.act("admin", "POST /api/v1/revocations", { body: { sub: "gone" } });
  tokens.expired = channelToken(using("news"), -3600);
}

export function redact(walker, stream, event) {
  return walker.act("admin", "POST /api/v1/ops/redactions", { body: { stream, events: [event], scrub: false } });
}
