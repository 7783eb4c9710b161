// The store of a channel. tests/browser/react.test.js has it in React.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { mint, setUp, together } from "./client.js";
import { EVENTS } from "./hub.js";

describe("a store", together, () => {
  test("gives a new view for each change, and leaves the old ones and what is unchanged alone", async (t) => {
    const { client, until } = await setUp(t);
    const { subscribe, getSnapshot, getServerSnapshot } = client.watch("news");
    const views = [];
    subscribe(() => views.push(getSnapshot()));
    await until(() => getSnapshot().ready);
    await client.call("POST", EVENTS, [{ key: "a", data: 1 }, { data: "no key" }, { key: "b", data: 2 }]);
    await until(() => getSnapshot().entries.has("b"));
    assert.deepEqual(views.map(({ entries }) => Array.from(entries.keys())), [[], ["a"], ["a", "b"]]);
    assert.equal(views[2], getSnapshot());
    assert.equal(views[2].entries.get("a"), views[1].entries.get("a"));
    assert.equal(views[2].presence, views[0].presence);
    assert.equal(getServerSnapshot().ready, false);

    await client.call("DELETE", "/api/v1/channels/news");
    await until(() => getSnapshot().entries.size === 0);
  });

  test("follows from its first subscriber to its last, and forgets the channel then", async (t) => {
    const { client, statuses, until } = await setUp(t);
    const { subscribe, getSnapshot } = client.watch("news");
    assert.equal(client.watch("channel:news").subscribe, subscribe);
    const unsubscribe = subscribe(() => {});
    await until(() => getSnapshot().ready);
    const view = getSnapshot();
    unsubscribe();
    const leave = subscribe(() => {});
    await Promise.resolve();
    assert.equal(getSnapshot(), view);
    leave();
    await until(() => client.status.state === "idle");
    assert.deepEqual([getSnapshot().ready, statuses.length], [false, 3]);
  });

  test("is present, and shows why it was refused", async (t) => {
    const flags = ['--channels={ match = "news", presence = true }'];
    const { client, until } = await setUp(t, { flags, token: mint(600, { sub: "ada" }) });
    const [news, secret] = [client.watch("news", { presence: "here" }), client.watch("secret")];
    for (const { subscribe } of [news, secret]) subscribe(() => {});
    await until(() => news.getSnapshot().ready && secret.getSnapshot().error);
    assert.equal(secret.getSnapshot().error.code, "forbidden");
    await news.setPresence("away");
    await until(() => news.getSnapshot().presence.get("ada").data === "away");
  });
});
