// Finding a transport that the path lets through.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { publishDuring, setUp, together } from "./client.js";

// A busy machine may miss so short a handshake, and the client then climbs back to where it belongs.
const timing = { handshake: 400, upgrade: 200 };
const BLOCKED = { status: 403 };

describe("the choice of transport", together, () => {
  const paths = [
    ["refuses upgrades", { "/ws": BLOCKED }, "sse"],
    ["swallows upgrades", { "/ws": "hang" }, "sse"],
    ["refuses upgrades and buffers streams", { "/ws": BLOCKED, "/sse": "buffer" }, "poll"],
    ["answers both with a page of its own", { "/ws": { status: 200 }, "/sse": { status: 200 } }, "poll"],
    ["refuses both in JSON", { "/ws": BLOCKED, "/sse": { ...BLOCKED, body: { error: "no" } } }, "poll"],
  ];
  for (const [does, rules, transport] of paths) {
    test(`behind a proxy that ${does}, it is ${transport}`, async (t) => {
      const { hub, follow, liveOn } = await setUp(t, { timing, rules });
      const news = await follow();
      await news.gets(await publishDuring(hub, () => liveOn(transport)));
    });
  }

  test("goes down and up again under load, losing and repeating nothing", async (t) => {
    const { hub, proxy, follow, liveOn } = await setUp(t, { timing });
    const news = await follow();
    const sent = await publishDuring(hub, async () => {
      await liveOn("websocket");
      proxy.rules["/ws"] = BLOCKED;
      proxy.cut();
      await liveOn("sse");
      proxy.rules["/sse"] = "buffer";
      proxy.cut();
      await liveOn("poll");
      delete proxy.rules["/sse"];
      await liveOn("sse");
      delete proxy.rules["/ws"];
      await liveOn("websocket");
    });
    await news.gets(sent);
  });

  test("leaves a WebSocket that opens but is never let live", async (t) => {
    const { hub, follow, liveOn } = await setUp(t, { rules: { "/ws": "brief" } });
    const news = await follow();
    await news.gets(await publishDuring(hub, () => liveOn("sse")));
  });

  test("is not changed by a hub that is down", async (t) => {
    const { hub, proxy, client, statuses, until, follow } = await setUp(t, { timing: { handshake: 60_000 } });
    const news = await follow();
    await hub.stop("SIGKILL");
    await until(() => proxy.seen("/ws").length > 3);
    assert.deepEqual([client.status.state, client.status.error.code], ["reconnecting", "unreachable"]);
    await hub.start();
    await hub.publish(1);
    await news.gets([1]);
    assert.deepEqual(statuses.at(-1), { state: "live", transport: "websocket" });
    assert.deepEqual(proxy.seen("/sse"), []);
  });

  test("is not changed by one failed upgrade", async (t) => {
    const { client, follow } = await setUp(t, { rules: { "/ws": [BLOCKED] }, timing: { handshake: 60_000 } });
    await follow();
    assert.equal(client.status.transport, "websocket");
  });

  test("starts at SSE where there is no WebSocket", async (t) => {
    const { proxy, follow, liveOn } = await setUp(t, { timing, WebSocket: null });
    await follow();
    await liveOn("sse");
    assert.deepEqual(proxy.seen("/ws"), []);
  });

  for (const transport of ["sse", "poll"]) {
    test(`${transport} holds no more connections than allowed, and every stream still flows`, async (t) => {
      const { hub, proxy, until, follow } = await setUp(t, { transports: [transport], maxConnections: 2 });
      const names = ["a", "b", "c", "d", "e", "f", "g"];
      const all = await Promise.all(names.map((name) => follow(`channel:${name}`)));
      await Promise.all(names.map((name) => hub.publish(name, name)));
      await Promise.all(all.map((each, index) => each.gets([names[index]])));

      const held = () => proxy.seen().filter(({ closed, query }) => !closed && query.get("wait") !== "0");
      await until(() => held().length >= 2);
      assert.equal(held().length, 2);
      all.slice(0, -1).forEach(({ following }) => following.close());
      await until(() => held().length === 1 && held()[0].query.get("stream") === "channel:g");
    });
  }
});
