// Calls: what is sent again, and what is thrown.

import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { describe, test } from "node:test";

import { Tidewire } from "../../web/client/src/index.js";
import { mint, setUp, together } from "./client.js";
import { EVENTS, STREAM } from "./hub.js";

const busy = (seconds) => ({ status: 429, headers: { "retry-after": seconds } });
const stored = async (client) => (await client.history(STREAM)).events.map(({ data }) => data);

describe("a call", together, () => {
  test("is stored once, through lost answers, silence and a busy hub", async (t) => {
    const rules = { [EVENTS]: ["mute", { status: 503 }, "hang", "mute"] };
    const { proxy, client } = await setUp(t, { rules });
    const { cursor } = await client.call("post", EVENTS, { data: 1 }, { timeout: 500 });
    const { events } = await client.history(STREAM);
    assert.deepEqual([events.length, events[0].cursor], [1, cursor]);
    assert.equal(new Set(proxy.seen(EVENTS).map(({ headers }) => headers["idempotency-key"])).size, 1);
  });

  test("is stored once across kill -9", async (t) => {
    const { hub, proxy, client, until } = await setUp(t, { rules: { [EVENTS]: "mute" } });
    const answer = client.call("POST", EVENTS, { data: 1 });
    await until(() => proxy.seen(EVENTS)[0]?.closed);
    await hub.stop("SIGKILL");
    delete proxy.rules[EVENTS];
    await hub.start();
    await answer;
    assert.deepEqual(await stored(client), [1]);
  });

  test("gets a key of its own, unless it is given one", async (t) => {
    const { client } = await setUp(t);
    for (const data of [1, 1]) await client.call("POST", EVENTS, { data });
    for (const data of [2, 2]) await client.call("POST", EVENTS, { data }, { idempotencyKey: "mine" });
    const { events, next } = await client.history(STREAM, { limit: 2 });
    const older = await client.history(STREAM, { before: next });
    assert.deepEqual(
      [...events, ...older.events].map(({ data }) => data),
      [2, 1, 1],
    );
  });

  test("waits as Retry-After asks, and throws at once if that is too long", async (t) => {
    const { proxy, client } = await setUp(t, { rules: { [EVENTS]: [busy(1), undefined, busy(600)] } });
    await client.call("POST", EVENTS, { data: 1 });
    const [first, second] = proxy.seen(EVENTS);
    assert.ok(second.at - first.at >= 1000);
    await assert.rejects(client.call("POST", EVENTS, { data: 2 }), {
      status: 429,
      retryAfter: 600,
      inDoubt: false,
    });
  });

  test("is not sent again to a store that is damaged", async (t) => {
    const body = { error: { code: "store_damaged", message: "the store is damaged" } };
    const { client } = await setUp(t, { rules: { [EVENTS]: [{ status: 503, body }] } });
    await assert.rejects(client.call("POST", EVENTS, { data: 1 }), { code: "store_damaged", inDoubt: false });
  });

  test("lands after earlier writes to its channel, however the channel is named", async (t) => {
    const { client } = await setUp(t, { rules: { [EVENTS]: [{ status: 503 }], "/api/v1/events": [{ status: 503 }] } });
    await Promise.all([
      client.call("POST", EVENTS, { data: 1 }),
      client.call("POST", "/api/v1/events", [{ channel: "other", data: 0 }, { channel: "news", data: 2 }]),
      client.call("POST", "/api/v1/channels/channel%3Anews/events", { data: 3 }),
    ]);
    assert.deepEqual(await stored(client), [3, 2, 1]);
  });

  test("that hangs holds up only later writes to its channel, which may be aborted meanwhile", async (t) => {
    const { proxy, client, until } = await setUp(t, { rules: { [EVENTS]: ["hang"] } });
    const [first, second] = [new AbortController(), new AbortController()];
    const write = (data, signal) => client.call("POST", EVENTS, { data }, { signal, timeout: 600_000 });
    const [hung, queued, last] = [write(1, first.signal), write(2, second.signal), write(3)];
    await until(() => proxy.seen(EVENTS).length > 0);
    second.abort();
    await assert.rejects(queued, { name: "AbortError" });
    await client.call("POST", "/api/v1/channels/other/events", { data: 0 });
    assert.deepEqual([await stored(client), proxy.seen(EVENTS).length], [[], 1]);
    first.abort();
    await assert.rejects(hung, { name: "AbortError" });
    await last;
    assert.deepEqual(await stored(client), [3]);
  });

  test("renews a token that the hub refuses", async (t) => {
    const lives = [-60, 600];
    const { client } = await setUp(t, { token: () => mint(lives.shift()) });
    await Promise.all([1, 1, 1].map((data) => client.call("POST", EVENTS, { data })));
    assert.deepEqual(await stored(client), [1, 1, 1]);
  });

  for (const sub of ["ann", undefined]) {
    test(`in doubt is not written again under a new token ${sub ? "with" : "without"} a sub`, async (t) => {
      const lives = [300, 600];
      const expired = { status: 401, body: { error: { code: "token_expired", message: "it has expired" } } };
      const rules = { [EVENTS]: ["mute", expired, ...(sub ? [] : [expired])] };
      const { proxy, client } = await setUp(t, { rules, token: () => mint(lives.shift(), { sub }) });
      const answer = client.call("POST", EVENTS, { data: 1 });
      await (sub ? answer : assert.rejects(answer, { code: "token_expired", inDoubt: true }));
      assert.equal(new Set(proxy.seen(EVENTS).map(({ headers }) => headers.authorization)).size, sub ? 2 : 1);
      assert.deepEqual(await stored(client), [1]);
    });
  }

  test("throws each venue's refusal in one shape, and does not repeat it", async (t) => {
    const rules = {
      "/plain": { status: 400, body: { detail: "the table is full" } },
      "/fields": { status: 422, body: { detail: [{ loc: ["body", "name"], msg: "Field required" }] } },
      "/page": { status: 403 },
      "/moved": { status: 301, headers: { location: "/under/here/health" } },
    };
    const { proxy, client } = await setUp(t, { rules, token: null });
    const expected = {
      [EVENTS]: { status: 401, code: "unauthorized", message: /bearer token/ },
      "/api/v1/rooms/main_bar/enter": { status: 401, code: /^(?!http_)/, message: /key/i },
      "/api/v1/invites": { status: 401, code: "unauthorized", message: /token/ },
      "/plain": { status: 400, code: "http_400", message: "the table is full", body: rules["/plain"].body },
      "/fields": { status: 422, message: "name: Field required" },
      "/page": { status: 403, code: "http_403", body: "<h1>No</h1>" },
      "/moved": { code: "redirected" },
    };
    for (const [path, error] of Object.entries(expected)) {
      await assert.rejects(client.call("POST", path, { data: 1 }), { name: "TidewireError", ...error });
      assert.equal(proxy.seen(path).length, 1);
    }
  });

  test("ends when its time is up, its signal aborts or the client closes", async (t) => {
    const { proxy, client, until } = await setUp(t, { rules: { [EVENTS]: "mute", "/health": "hang" } });
    await assert.rejects(client.call("POST", EVENTS, { data: 1 }, { retryFor: 0 }), {
      code: "unreachable",
      status: 0,
      inDoubt: true,
    });

    const [aborter, kept] = [new AbortController(), new AbortController().signal];
    const aborted = assert.rejects(client.call("GET", "/health", null, { signal: aborter.signal }), {
      name: "AbortError",
    });
    const closed = assert.rejects(client.call("GET", "/health", null, { signal: kept }), { code: "closed" });
    await until(() => proxy.seen("/health").length === 2);
    aborter.abort();
    await aborted;
    client.close();
    await closed;
    await until(() => proxy.seen("/health").every((request) => request.closed));
    assert.deepEqual(getEventListeners(kept, "abort"), []);
    assert.throws(() => client.follow(STREAM, {}), { code: "closed" });
  });

  test("that is mistyped is refused with the cause, and stray spaces do no harm", async (t) => {
    const { proxy, client } = await setUp(t);
    await assert.rejects(client.call("/health"), /the method comes first/);
    await assert.rejects(client.call("GET", "health"), /must start with \//);
    await assert.rejects(client.call("GET", "/health", {}), /takes no body/);
    assert.throws(() => new Tidewire(), /give the hub's URL/);
    assert.throws(() => new Tidewire("localhost:8787"), /give the hub's URL/);
    assert.throws(() => new Tidewire(proxy.url, { token: "“quoted”" }), /printable ASCII/);
    assert.throws(() => new Tidewire(proxy.url, { transports: ["ws"] }), /no transport `ws`/);
    assert.deepEqual(proxy.seen(), []);

    const sloppy = new Tidewire(` ${proxy.url.replace("http", "WS")}/ `, { token: ` ${mint(600)}\r\n` });
    assert.deepEqual(await stored(sloppy), []);
  });
});
