// A request for each route of channels, which between them cause each kind of their events.

import { setTimeout as sleep } from "node:timers/promises";

import { redact } from "../../../tests/node/walk/callers.js";

/** What the tour needs of its hub. */
export const RULE = '{ match = "lobby/*", presence = true }';

const EVENTS = "POST /api/v1/channels/{name}/events";
const LOBBY = "lobby/é?";
/** The hub takes one update of a presence in this time. */
const UPDATE_EVERY_MS = 1000;

const pathOf = (name) => ({ name: encodeURIComponent(name) });

export async function tourChannels(walker) {
  await walker.route("POST /api/v1/channel-tokens", {
    body: { sub: "me", subscribe: ["a.*"], publish: [], cancel: ["a.*"], manage: ["a.b"], ttl_seconds: 9 },
  });
  await publish(walker);
  await fillLobby(walker);
  await walker.stream("channel:{name}", { name: LOBBY });
  await manage(walker);
  await useDurableStreams(walker);
  for (const name of ["news", LOBBY]) await walker.stream("channel:{name}", { name });
  await walker.stream("channel:public.{name}", { name: "quiet" });
}

async function publish(walker) {
  const path = pathOf("news");
  const { cursor } = await walker.route(EVENTS, { path, body: { name: "tide", data: { at: 6 } } });
  await redact(walker, "channel:news", cursor);
  await walker.act("channel", EVENTS, { path, body: [{ data: 1 }, { data: null }] });
  await walker.route("POST /api/v1/events", {
    body: [
      { channel: "lobby/spare", data: 1 },
      { channel: "lobby/spare", key: "absent", op: "end" },
    ],
  });
}

async function fillLobby(walker) {
  const path = pathOf(LOBBY);
  const { cursor } = await walker.act("channel", EVENTS, { path, body: { data: "AP8=", encoding: "base64" } });
  const body = [
    { key: "typing", data: true, lease_seconds: 60 },
    { key: "typing", op: "remove" },
    { key: "answer", op: "append", data: "High tide" },
    { key: "answer", op: "end", status: "done", data: { tokens: 2 } },
    { key: "afterthought", op: "append", data: "At six" },
  ];
  await walker.act("channel", EVENTS, { path, query: { if_cursor: cursor }, body });

  const query = { stream: `channel:${LOBBY}`, presence: '{"mood":"calm"}' };
  await walker.act("channel", "GET /poll", { query });
  // An open stream keeps the caller present, however long the walk takes.
  const headers = { authorization: `Bearer ${walker.tokens.channel}` };
  const staying = await fetch(`${walker.url}/sse?${new URLSearchParams(query)}`, { headers });
  await sleep(UPDATE_EVERY_MS);
  await walker.route("POST /api/v1/channels/{name}/presence", { path, body: { data: { mood: "keen" } } });
  await staying.body.cancel();
}

async function manage(walker) {
  const path = pathOf(LOBBY);
  await walker.route("POST /api/v1/channels/{name}/close", { path, body: { reason: "Last orders" } });
  await walker.route("GET /api/v1/channels/{name}", { path });
  await walker.route("GET /api/v1/channels", { query: { prefix: "lobby/", after: "lobby/a", limit: 1 } });
  await walker.route("DELETE /api/v1/channels/{name}", { path: pathOf("lobby/spare") });
  await walker.route("DELETE /api/v1/channels", { query: { prefix: "lobby/s" } });
}

async function useDurableStreams(walker) {
  const headers = { "content-type": "application/json" };
  const path = pathOf("lobby/durable");
  await walker.route("PUT /v1/stream/{name}", { path, headers, body: [{ step: 1 }] });
  await walker.route("POST /v1/stream/{name}", { path, headers, body: [{ step: 2 }, { step: 3 }] });
  await walker.route("GET /v1/stream/{name}", { path, query: { offset: "-1" } });
  await walker.route("DELETE /v1/stream/{name}", { path, as: "manager" });

  const open = pathOf("public.durable");
  await walker.act("admin", "PUT /v1/stream/{name}", { path: open, headers, body: [1] });
  await walker.act("anonymous", "GET /v1/stream/{name}", { path: open });
  await walker.act("admin", "DELETE /v1/stream/{name}", { path: open });
}
