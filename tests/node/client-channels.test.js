// The client on channels: the fold, catching up, presence, and what calls and errors tell.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { ChannelState } from "../../web/client/src/index.js";
import { TRANSPORTS, mint, setUp, together } from "./client.js";
import { ADMIN, patience } from "./hub.js";

const NAME = "run/ada@example.com|7:é🌊?a=b&c#d%2F+";
const [STREAM, ROUTE] = [`channel:${NAME}`, `/api/v1/channels/${encodeURIComponent(NAME)}`];
const flags = [
  '--channels={ match = "run/*", subscribe = "signed-in", publish = "signed-in", presence = true }',
  '--channels={ match = "brief", expire_after = "1s" }',
  '--channels={ match = "short", retain_events = 2 }',
];

const as = (sub) => mint(3600, { sub });

/** Calls the hub past the proxy and the client. */
async function call(hub, method, path, body, token = ADMIN) {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(hub.url + path, { method, headers, ...(body && { body: JSON.stringify(body) }) });
  const answer = await response.json();
  assert.ok(response.ok, JSON.stringify(answer));
  return answer;
}

const poll = (hub, query, token) => call(hub, "GET", `/poll?${new URLSearchParams(query)}`, undefined, token);
const snapshotOf = async (hub) => (await poll(hub, { stream: STREAM })).frames[0];

/** Follows STREAM, and keeps a copy of its state at each sequence number. */
function foldFromNow(client) {
  const states = new Map();
  let state;
  const keep = (cursor) => states.set(Number.parseInt(cursor, 10), structuredClone(state));
  client.follow(STREAM, {
    snapshot(snapshot, { cursor }) {
      state = new ChannelState(snapshot);
      keep(cursor);
    },
    event(event) {
      state.apply(event);
      keep(event.cursor);
    },
  });
  return states;
}

test("after each write, the fold from any earlier snapshot equals the hub's own", patience, async (t) => {
  const { hub, client, until } = await setUp(t, { flags });
  const write = (body, token) => () => call(hub, "POST", `${ROUTE}/events`, body, token);
  const join = (sub, presence) => () => poll(hub, { stream: STREAM, presence: JSON.stringify(presence) }, as(sub));
  const redact = (key) => () => call(hub, "POST", "/api/v1/ops/redactions", { stream: STREAM, events: [key] });
  const updated = async () => {
    while ((await snapshotOf(hub)).snapshot.presence.bo.data !== "away") await join("bo", "away")();
  };
  const steps = [
    write({ data: "no key" }, as("ada")),
    write({ key: "answer", op: "append", data: "" }, as("ada")),
    write({ key: "answer", op: "append", data: "High 🌊".slice(0, -1) }, as("ada")),
    write({ key: "answer", op: "append", data: "🌊 tide".slice(1) }, as("ada")),
    write({ key: "answer", data: { model: "m" } }),
    write({ key: "__proto__", data: 1 }),
    write({ key: "__proto__", data: null }, mint(3600, { sub: "boss", manage: ["run/*"] })),
    write({ key: "answer", op: "end", status: "failed" }, as("ada")),
    write({ key: "absent", op: "remove" }),
    write([{ key: "answer", op: "remove" }, { key: "answer", data: 2 }]),
    write({ key: "answer", op: "end", data: 3 }),
    join("bo", "here"),
    updated,
    write({ key: "secret", op: "append", data: "sesame" }, as("bo")),
    redact("secret"),
    redact("answer"),
    write({ key: "last", op: "append", data: "Low" }, as("bo")),
    () => call(hub, "POST", `${ROUTE}/close`, { reason: "enough" }),
  ];

  // A member can also leave between two steps, so each comparison is made at the snapshot's cursor.
  const folds = [];
  for (const step of steps) {
    folds.push(foldFromNow(client));
    await until(() => folds.at(-1).size > 0);
    await step();
    const { snapshot, cursor } = await snapshotOf(hub);
    const head = Number.parseInt(cursor, 10);
    // The last record of a redaction is hidden, so the last event may be just before the head.
    const { events } = await client.history(STREAM);
    const last = events.map((event) => Number.parseInt(event.cursor, 10)).find((seq) => seq <= head);
    await until(() => folds.every((states) => [...states.keys()].at(-1) >= last));
    const { entries = {}, presence = {}, closed = false } = snapshot;
    for (const [, state] of folds.map((states) => [...states].findLast(([seq]) => seq <= head))) {
      assert.deepEqual([...state.entries], Object.entries(entries));
      assert.deepEqual([...state.presence], Object.entries(presence));
      assert.equal(state.closed, closed);
    }
  }
});

test("the fold replaces an entry that changes, and leaves the others and the snapshot alone", () => {
  const snapshot = { entries: { a: { data: null, text: "x", cursor: "1" }, b: { data: 1, cursor: "2" } } };
  const [state, before] = [new ChannelState(snapshot), structuredClone(snapshot)];
  state.apply({ name: "message", key: "a", op: "append", data: "y", cursor: "3" });
  assert.equal(state.entries.get("a").text, "xy");
  assert.equal(state.entries.get("b"), snapshot.entries.b);
  assert.deepEqual(snapshot, before);
});

/** Follows, and notes in order what is handed over. */
function record(client, stream, options) {
  const told = [];
  client.follow(stream, {
    snapshot: (_, { reason = "snapshot" }) => told.push(reason),
    event: ({ data }) => told.push(data),
    caughtUp: () => told.push("caught up"),
    trimmed: () => told.push("trimmed"),
    ...options,
  });
  return told;
}

for (const transport of TRANSPORTS) {
  const start = (t, options) => setUp(t, { flags, transports: [transport], token: as("ada"), ...options });

  describe(`over ${transport}`, together, () => {
    test("caughtUp comes once, between what was stored and what is new", async (t) => {
      const { hub, proxy, client, until } = await start(t, { token: ADMIN });
      const stored = Array.from({ length: 1500 }, (_, data) => data);
      const store = (part) => call(hub, "POST", `${ROUTE}/events`, part.map((data) => ({ data })));
      await store(stored.slice(0, 1000));
      const { cursor } = await store(stored.slice(1000));
      const all = [{ cursor: "start" }, { cursor }, {}].map((options) => record(client, STREAM, options));
      await until(() => all.every((told) => told.includes("caught up")));
      if (transport === "poll") {
        const first = proxy.seen("/poll").find(({ query }) => query.get("cursor") === cursor);
        assert.equal(first.query.get("wait"), "0", "a poll that waits would hold `caught_up` back");
      }
      proxy.cut();
      for (const data of ["new", "newer"]) {
        await store([data]);
        await until(() => all.every((told) => told.includes(data)));
      }
      const after = ["caught up", "new", "newer"];
      assert.deepEqual(all, [[...stored, ...after], after, ["snapshot", ...after]]);
    });

    test("a follower from the start is first told if events are gone", async (t) => {
      const { hub, client, until } = await start(t, { token: ADMIN });
      let count = 0;
      do await hub.publish(++count, "short");
      while (!(await poll(hub, { stream: "channel:short", cursor: "start", wait: 0 })).trimmed);
      const told = record(client, "channel:short", { cursor: "start" });
      await until(() => told.includes("caught up"));
      assert.deepEqual([told.lastIndexOf("trimmed"), told.at(-2)], [0, count]);
    });

    test("a follower is present, and keeps its newest data across a restart", async (t) => {
      const { hub, client, follow, until } = await start(t);
      const seen = await follow(STREAM, { presence: { mood: "é & ?" } });
      assert.deepEqual(seen.snapshots[0].state.presence.ada.data, { mood: "é & ?" });
      await seen.following.setPresence("away");
      await assert.rejects(seen.following.setPresence("x".repeat(2000)), { code: "too_large" });
      await until(() => seen.data.includes("away"));
      await hub.stop();
      await hub.start();
      await client.call("POST", `${ROUTE}/events`, { data: "back" });
      await seen.gets(["away", "back"]);
      assert.equal((await snapshotOf(hub)).snapshot.presence.ada.data, "away");
    });

    test("a follower that is refused presence is told once, and still follows", async (t) => {
      const { hub, proxy, statuses, reported, follow, until } = await start(t);
      await call(hub, "POST", `${ROUTE}/close`, {});
      const refusals = [];
      const presenceRefused = ({ code, status }) => refusals.push([code, status]);
      const seen = await follow(` Channel:${NAME}`, { presence: 1, presenceRefused });
      await follow(STREAM, { presence: 1 });
      await until(() => refusals.length > 0 && reported.length > 0);
      assert.ok(statuses.every(({ state }) => state !== "reconnecting"));

      // Deleting is the one thing that can still happen to a closed channel.
      const connections = proxy.seen().length;
      proxy.cut();
      await until(() => proxy.seen().length > connections);
      await call(hub, "DELETE", ROUTE);
      await until(() => seen.snapshots.length > 1);
      assert.deepEqual(refusals, [["channel_closed", 409]]);
      assert.equal(reported[0].code, "channel_closed");
    });

    test("presence that can never be had ends the stream", async (t) => {
      const { follow } = await start(t);
      assert.equal((await follow("channel:news", { presence: 1 })).ended.code, "no_presence");
      const { code, status } = (await follow(STREAM, { presence: "x".repeat(2000) })).ended;
      assert.deepEqual([code, status], ["too_large", 413]);
    });

    test("a follower hears that its channel was deleted, and its presence does not bring it back", async (t) => {
      const { hub, proxy, follow, until } = await start(t);
      const seen = await follow(STREAM, { presence: 1 });
      await call(hub, "DELETE", ROUTE);
      await until(() => seen.snapshots.length > 1);
      assert.equal(seen.snapshots[1].reason, "deleted");
      // A poll that arrived just after the deletion may have joined, so this starts from a second one.
      await call(hub, "DELETE", ROUTE);
      proxy.cut();
      await call(hub, "POST", `${ROUTE}/events`, { data: "anew" });
      await until(() => seen.data.includes("anew") || seen.snapshots.at(-1).state.data === "anew");
      assert.equal((await snapshotOf(hub)).snapshot.presence, undefined);
    });

    test("a follower hears that its channel has expired", async (t) => {
      const { hub, follow, until } = await start(t, { token: ADMIN });
      const seen = await follow("channel:brief");
      await hub.publish(1, "brief");
      await until(() => seen.snapshots.length > 1);
      assert.deepEqual(seen.snapshots[1], { state: {}, reason: "expired" });
    });

    test("a revocation ends a stream, unless the token function has a later token", async (t) => {
      const fixed = await start(t);
      const { hub } = fixed;
      const renewing = await start(t, { hub, token: () => mint(3600, { sub: "ada", iat: Date.now() / 1000 }) });
      const [ending, staying] = [await fixed.follow(STREAM), await renewing.follow(STREAM)];
      await call(hub, "POST", "/api/v1/revocations", { sub: "ada", issued_before: Date.now() / 1000 });
      await fixed.until(() => ending.ended);
      assert.deepEqual([ending.ended.code, ending.ended.status], ["token_revoked", 401]);
      await renewing.client.call("POST", `${ROUTE}/events`, { data: 1 });
      await staying.gets([1]);
    });
  });
}

describe("a call", together, () => {
  test("tells a repeat from a first write, and takes a producer's 204", async (t) => {
    const { client } = await setUp(t);
    const write = (options) => client.request("POST", `${ROUTE}/events`, { data: 1 }, options);
    const first = await write({ idempotencyKey: "once" });
    assert.deepEqual([first.status, first.replayed], [200, false]);
    assert.deepEqual(await write({ idempotencyKey: "once" }), { ...first, replayed: true });

    const headers = { "producer-id": "run", "producer-epoch": "0", "producer-seq": "0" };
    assert.equal((await write({ headers })).status, 200);
    assert.deepEqual(await write({ headers }), { status: 204, body: undefined, replayed: true });
  });

  test("fails with the fields that its code adds", async (t) => {
    const { client } = await setUp(t);
    const write = (body, query = "") => client.call("POST", `${ROUTE}/events${query}`, body);
    const { cursor: old } = await write({ key: "a", op: "append", data: "x" });
    const { cursor } = await write({ key: "a", op: "end", status: "cancelled" });
    await assert.rejects(write({ data: 1 }, `?if_cursor=${old}`), { code: "cursor_moved", details: { cursor } });
    await assert.rejects(write({ key: "a", data: 1 }), { status: 409, details: { status: "cancelled" } });
  });
});
