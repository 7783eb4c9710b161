// The JavaScript client in front of a hub and a proxy, with a record of all that it hands over.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { WebSocket } from "ws";

import { Tidewire } from "../../web/client/src/index.js";
import { ADMIN, STREAM, patience, startHub } from "./hub.js";
import { startProxy } from "./proxy.js";

export const SECRET = "secret-of-the-tests-that-is-long-enough";

export const TRANSPORTS = ["websocket", "sse", "poll"];
/** The tests of a suite wait on timers of their own, so they run side by side. */
export const together = { ...patience, concurrency: 4 };

/** A hub, a proxy in front of it, and a client of that proxy, which all end with the test `t`. */
export async function setUp(t, { hub, flags = [], rules, ...options } = {}) {
  hub ??= await startHub(t, ["--jwt-secret", SECRET, ...flags]);
  const proxy = await startProxy(t, hub, rules);
  const [statuses, reported] = [[], []];
  const onError = (error) => reported.push(error);
  // Node has a WebSocket of its own from version 22, and that is what its users get.
  const defaults = { token: ADMIN, WebSocket: globalThis.WebSocket ?? WebSocket, onError };
  const client = new Tidewire(proxy.url, { ...defaults, ...options });
  client.onStatus((status) => statuses.push(status));
  t.after(() => client.close());

  async function until(condition) {
    while (!condition()) {
      t.signal.throwIfAborted();
      await sleep(5);
    }
  }

  /** Follows a stream, and resolves once it has had its snapshot or its end, or at once with a cursor. */
  async function follow(stream = STREAM, more = {}) {
    const seen = { data: [], snapshots: [], ended: undefined };
    seen.following = client.follow(stream, {
      snapshot: (state, { reason }) => seen.snapshots.push({ state, reason }),
      event: ({ data }) => seen.data.push(data),
      end: (error) => (seen.ended = error),
      ...more,
    });
    /** Waits for the last of `expected`, and checks that exactly those came, with no resync. */
    seen.gets = async (expected) => {
      await until(() => seen.ended || seen.data.includes(expected.at(-1)));
      assert.ifError(seen.ended);
      assert.deepEqual(seen.data, expected);
      assert.equal(seen.snapshots.length, more.cursor ? 0 : 1);
    };
    await until(() => more.cursor || seen.snapshots.length > 0 || seen.ended);
    return seen;
  }

  const liveOn = (transport) =>
    until(() => client.status.state === "live" && client.status.transport === transport);
  return { hub, proxy, client, statuses, reported, until, follow, liveOn };
}

/** Publishes 0, 1, 2 and so on for as long as `work` takes and once more, and gives all that it sent. */
export async function publishDuring(hub, work) {
  const [sent, done] = [[], work().then(() => true)];
  const publish = () => hub.publish(sent.push(sent.length) - 1);
  do await publish();
  while (!(await Promise.race([done, sleep(10)])));
  await publish();
  return sent;
}

const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/** A channel token for `news` that is good for at least `seconds`, and for less than one more. */
export function mint(seconds, claims = {}) {
  const exp = Math.ceil(Date.now() / 1000 + seconds);
  const signed = `${encode({ alg: "HS256" })}.${encode({ exp, subscribe: ["news"], publish: ["news"], ...claims })}`;
  return `${signed}.${createHmac("sha256", SECRET).update(signed).digest("base64url")}`;
}
