// Tokens that expire, are refused or are replaced.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { SignedOut, Tidewire } from "../../web/client/src/index.js";
import { TRANSPORTS, mint, publishDuring, setUp, together } from "./client.js";
import { ADMIN, STREAM } from "./hub.js";

const expiry = (token) => 1000 * JSON.parse(Buffer.from(token.split(".")[1], "base64url")).exp;

/** Joins the sea, or joins again, which replaces the gateway's token. */
async function joinSea(hub, token) {
  const [host, guest] = [new Tidewire(hub.url, { token: ADMIN }), new Tidewire(hub.url, { token })];
  const { invite } = (await host.call("POST", "/api/v1/invites", {})).data;
  const who = { inviteCode: invite.code, handle: "ann", displayName: "Ann", installationId: "ann's laptop" };
  return (await guest.call("POST", "/api/v1/runtime/remote/join-by-invite", who)).data.credential.token;
}

for (const transport of TRANSPORTS) {
  const only = { transports: [transport] };

  describe(`over ${transport}`, together, () => {
    test("a stream outlives its token, which is never in a URL", async (t) => {
      const given = [];
      const token = async () => given[given.push(mint(1)) - 1];
      const { hub, proxy, until, follow } = await setUp(t, { ...only, token });
      const news = await follow();
      const last = expiry(given.at(-1));
      await news.gets(await publishDuring(hub, () => until(() => Date.now() > last + 300)));
      assert.ok(proxy.seen().every(({ url }) => given.every((each) => !url.includes(each))));
    });

    test("a token function that fails or gives stale tokens is asked until it gives a good one", async (t) => {
      const answers = [() => Promise.reject(new Error("offline")), () => mint(-60), () => mint(-61)];
      const token = () => answers.shift()?.() ?? mint(600);
      const { hub, statuses, follow } = await setUp(t, { ...only, token });
      const news = await follow();
      await hub.publish(1);
      await news.gets([1]);
      assert.match(statuses.find(({ error }) => error).error.message, /token function failed.*offline/);
    });

    test("a forbidden stream asks once for a new token, and the others go on", async (t) => {
      let [asked, subscribe] = [0, ["news"]];
      const { hub, follow } = await setUp(t, { ...only, token: () => mint(600 + asked++, { subscribe }) });
      const news = await follow();
      subscribe = ["news", "granted"];
      const granted = await follow("channel:granted");
      assert.deepEqual([granted.ended, asked], [undefined, 2]);
      assert.deepEqual([(await follow("channel:secret")).ended.code, asked], ["forbidden", 3]);
      await Promise.all([hub.publish(1), hub.publish(2, "granted")]);
      await Promise.all([news.gets([1]), granted.gets([2])]);
    });

    test("being signed out ends a stream, and signing in again allows another", async (t) => {
      let isSignedIn = false;
      const token = () => (isSignedIn ? mint(600) : Promise.reject(new SignedOut()));
      const { client, until, follow } = await setUp(t, { ...only, token });
      assert.ok((await follow()).ended instanceof SignedOut);
      await until(() => client.status.state === "idle");
      isSignedIn = true;
      assert.ifError((await follow()).ended);
    });

    test("a fixed token ends the stream when it expires", async (t) => {
      const token = mint(2);
      const { client, until } = await setUp(t, { ...only, token });
      const error = await new Promise((end) => client.follow(STREAM, { end }));
      assert.deepEqual([error.status, error.code], [401, "token_expired"]);
      assert.ok(Date.now() >= expiry(token));
      await until(() => client.status.state === "idle");
    });

    test("a replaced key ends the stream, unless the function has the new one", async (t) => {
      let [first, latest] = [];
      const stale = await setUp(t, { ...only, token: () => first });
      first = latest = await joinSea(stale.hub);
      const fresh = await setUp(t, { ...only, token: () => latest, hub: stale.hub });
      const [lost, kept] = [await stale.follow("sea"), await fresh.follow("sea")];

      latest = joinSea(stale.hub, first);
      await stale.until(() => lost.ended);
      assert.deepEqual([lost.ended.status, lost.ended.code], [401, "invalid_token"]);
      await fresh.client.call("POST", "/api/v1/public-expressions", { body: "still here" });
      await fresh.until(() => kept.ended || JSON.stringify(kept.data).includes("still here"));
      assert.ifError(kept.ended);
    });
  });
}

test("a WebSocket is handed its next token while it is open", together, async (t) => {
  const lives = [4, 600];
  const given = [];
  const { hub, proxy, until, follow } = await setUp(t, {
    token: () => given[given.push(mint(lives.shift())) - 1],
    timing: { handshake: 60_000 },
  });
  const news = await follow();
  await until(() => Date.now() > expiry(given[0]) + 300);
  await hub.publish(1);
  await news.gets([1]);
  assert.equal(proxy.seen().length, 1);
});

test("a ticket opens a stream with no header", together, async (t) => {
  const { proxy, client } = await setUp(t);
  const { ticket } = await client.ticket();
  const answer = await fetch(`${proxy.url}/poll?stream=${STREAM}&ticket=${ticket}`);
  assert.equal((await answer.json()).frames[0].type, "subscribed");
});
