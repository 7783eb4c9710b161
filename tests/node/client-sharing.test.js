// Many followers of one stream.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { TRANSPORTS, mint, publishDuring, setUp, together } from "./client.js";
import { EVENTS, STREAM } from "./hub.js";

const twenty = (make) => Array.from({ length: 20 }, make);

for (const transport of TRANSPORTS) {
  test(`over ${transport}, late joiners get an exact snapshot and all after it, and share`, together, async (t) => {
    const { hub, proxy, until, follow } = await setUp(t, { transports: [transport], flags: ["--no-rate-limits"] });
    const all = [];
    const sent = await publishDuring(hub, async () => {
      while (all.length < 20) all.push(await follow());
    });
    for (const each of all) await each.gets(sent.slice((each.snapshots[0].state.data ?? -1) + 1));

    // Only followers that share are handed an event in one go.
    let isShared;
    await follow(STREAM, { event: ({ data }) => (isShared = all.every((each) => each.data.at(-1) === data)) });
    for (let probe = -1; !isShared; probe--) {
      isShared = undefined;
      await hub.publish(probe);
      await until(() => isShared !== undefined);
    }
    await until(() => proxy.seen().filter(({ closed }) => !closed).length === 1);
    assert.equal(proxy.seen("/ws").length, transport === "websocket" ? 1 : 0);
  });
}

describe("followers of one stream", together, () => {
  test("that start together cost one socket and no request, and any may leave", async (t) => {
    const { hub, proxy, client, until, follow } = await setUp(t);
    const all = await Promise.all(twenty(() => follow()));
    all.shift().following.close();
    await hub.publish(1);
    await Promise.all(all.map((each) => each.gets([1])));
    assert.equal(proxy.seen().length, 1);
    for (const { following } of all) following.close();
    await until(() => client.status.state === "idle");
  });

  test("each replay from their own cursor, with no further socket", async (t) => {
    const { hub, proxy, client, follow } = await setUp(t);
    const [live, cursors] = [await follow(), []];
    for (const data of [0, 1, 2]) cursors.push((await client.call("POST", EVENTS, { data })).cursor);
    const all = await Promise.all(["start", ...cursors].map((cursor) => follow(STREAM, { cursor })));
    await hub.publish(3);
    await Promise.all(all.map((each, index) => each.gets([0, 1, 2, 3].slice(index))));
    await live.gets([0, 1, 2, 3]);
    assert.equal(proxy.seen("/ws").length, 1);
  });

  test("may each change what they are handed", async (t) => {
    const { hub, until, follow } = await setUp(t);
    await hub.publish(["old"]);
    const all = await Promise.all(twenty(() => follow()));
    await hub.publish(["new"]);
    await until(() => all.every(({ data }) => data.length > 0));
    for (const { snapshots, data } of all) {
      assert.deepEqual([snapshots[0].state.data.pop(), data[0].pop()], ["old", "new"]);
    }
  });

  test("are present only while one that asked to be is following", async (t) => {
    const flags = ['--channels={ match = "news", presence = true }'];
    const { proxy, until, follow } = await setUp(t, { flags, token: mint(600, { sub: "ada" }) });
    const names = [];
    await follow(STREAM, { event: ({ name }) => names.push(name) });
    const present = [await follow(STREAM, { presence: 1 }), await follow(STREAM, { presence: 1 })];
    assert.equal(proxy.seen("/ws").length, 2);
    for (const { following } of present) following.close();
    await until(() => names.includes("presence.left"));
    assert.deepEqual(names, ["presence.joined", "presence.left"]);
  });

  test("still join where polls are blocked", async (t) => {
    const { hub, follow } = await setUp(t, { rules: { "/poll": { status: 403 } } });
    const all = [await follow(), await follow()];
    await hub.publish(1);
    await Promise.all(all.map((each) => each.gets([1])));
  });
});
