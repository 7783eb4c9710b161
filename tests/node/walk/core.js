// The routes of the hub itself, and of the operator.

import { joins } from "./callers.js";
import { ROUTES } from "./table.js";

export async function tourHub(walker) {
  const guides = [...ROUTES.keys()].filter((route) => route.startsWith("GET /docs/"));
  const own = ["health", "ready", "llms.txt", "openapi.json", "asyncapi.json", "ws"].map((name) => `GET /${name}`);
  for (const route of [...own, ...guides, "POST /api/v1/tickets"]) await walker.route(route);

  const stream = "channel:public.quiet";
  await walker.route("GET /sse", { query: { stream, cursor: "start", max_replay: 10 } });
  await walker.route("GET /poll", {
    query: { stream, cursor: "start", wait: 0, limit: 5, names: "a", exclude_self: true },
  });
  await walker.route("GET /history", { query: { stream, limit: 5 } });
}

export async function tourOperations(walker) {
  for (const name of ["metrics", "figures", "live"]) await walker.route(`GET /ops/${name}`);
  await walker.route("GET /api/v1/ops/spaces", { query: { prefix: "poetry:" } });
  for (const [venue, join] of Object.entries(joins)) {
    const [, member] = await join(walker, "spammer");
    const body = { action: "mute", member, reason: "hush", seconds: 2 ** 32 - 1 };
    await walker.route(`POST /api/v1/ops/${venue}/members`, { body });
    await walker.route(`GET /api/v1/ops/${venue}/members`, { query: { search: "a" } });
  }
  const { cursor } = await walker.act("admin", "POST /api/v1/channels/{name}/events", {
    path: { name: "news" },
    body: { data: 1 },
  });
  await walker.route("POST /api/v1/ops/redactions", {
    body: { stream: "channel:news", events: [cursor], scrub: false },
  });
  await walker.route("POST /api/v1/revocations", { body: { sub: "auth0|7", issued_before: "2026-01-02T03:04:05Z" } });
  await walker.route("GET /api/v1/revocations", { query: { after: "a", limit: 1 } });
  await walker.route("DELETE /api/v1/revocations/{sub}", { path: { sub: encodeURIComponent("auth0|7") } });
  await walker.route("GET /api/v1/ops/backup");
  walker.tokens.admin = (await walker.route("POST /api/v1/ops/admin-token")).token;
}
