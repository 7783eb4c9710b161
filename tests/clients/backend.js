// What the scenarios do to a hub as its admin, and what they read back. It uses none of the clients.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { ADMIN } from "../node/hub.js";

export function backendOf(t, hub) {
  const request = (method, path, body, token = ADMIN) =>
    fetch(hub.url + path, { method, body: JSON.stringify(body), headers: { authorization: `Bearer ${token}` } });

  async function call(method, path, body) {
    const response = await request(method, path, body);
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  }

  async function until(condition) {
    while (!(await condition())) await sleep(20, undefined, { signal: t.signal });
  }

  const snapshot = async (channel) => (await call("GET", `/poll?${queryOf(channel)}`)).frames[0].snapshot;
  const entry = async (channel, key) => (await snapshot(channel)).entries?.[key];

  return {
    until,
    snapshot,
    entry,
    untilText: (channel, key, text) => until(async () => (await entry(channel, key))?.text === text),
    untilExpired: (token) => until(async () => (await request("POST", "/api/v1/tickets", {}, token)).status === 401),
    mint: async (claims) => (await call("POST", "/api/v1/channel-tokens", claims)).token,
    write: (channel, ...events) => call("POST", `${pathOf(channel)}/events`, events),
    close: (channel) => call("POST", `${pathOf(channel)}/close`, {}),
    delete: (channel) => call("DELETE", pathOf(channel)),
    channels: async () => (await call("GET", "/api/v1/channels")).channels,
    /** The data of the events that are kept, oldest first. */
    async stored(channel) {
      const { events } = await call("GET", `/history?${queryOf(channel)}&limit=1000`);
      return events.map(({ data }) => data).toReversed();
    },
  };
}

const pathOf = (channel) => `/api/v1/channels/${encodeURIComponent(channel)}`;
const queryOf = (channel) => new URLSearchParams({ stream: `channel:${channel}` });
