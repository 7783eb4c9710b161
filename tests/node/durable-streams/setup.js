// What the tests of Durable Streams share.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createServer, request } from "node:http";
import { pipeline } from "node:stream";

import { ADMIN, startHub } from "../hub.js";
import { startRelay } from "../relay.js";
import { JWT_SECRET } from "../walk/callers.js";

/** Pieces of text that SSE or a library's idea of a line could damage. */
export const AWKWARD = [" one space", "  two\n", "\n\n data: x\n", "a\u2028b\u2029c\u0085d", "\n", " ", "Å ✅ 🌊 "];

export async function channelToken(hub, claims) {
  const response = await fetch(`${hub.url}/api/v1/channel-tokens`, {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN}` },
    body: JSON.stringify(claims),
  });
  assert.equal(response.status, 200);
  return (await response.json()).token;
}

/**
 * An HTTP proxy, through which Node's `fetch` fails on an answer that is cut short, as a browser's always does.
 * Straight from the hub such an answer has `Connection: close`, and Node 20 takes it for whole.
 */
async function startProxy(t, origin) {
  const server = createServer((near, answer) => {
    const far = request(origin + near.url, { method: near.method, headers: near.headers, agent: false }, (response) => {
      answer.writeHead(response.statusCode, { ...response.headers, connection: "keep-alive" }).flushHeaders();
      pipeline(response, answer, () => {});
    });
    near.pipe(far).on("error", () => answer.destroy());
  });
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** A hub with default limits at an address that outlasts a restart, and a user's token for one stream on it. */
export async function startStage(t, { proxied = false } = {}) {
  const [hub, relay] = [await startHub(t, ["--jwt-secret", JWT_SECRET]), new EventEmitter()];
  const direct = await startRelay(t, () => (hub.url ? new URL(hub.url).port : void relay.emit("refused")));
  const origin = proxied ? await startProxy(t, direct) : direct;
  const name = "run/ada/7";
  const token = await channelToken(hub, { sub: "ada", subscribe: [name], publish: [name] });
  return {
    hub,
    origin,
    name,
    token,
    url: `${origin}/v1/stream/${name}`,
    headers: { authorization: `Bearer ${token}` },
    /** Starts the stopped hub, but only once a client has found it gone. */
    async startWhenMissed() {
      await once(relay, "refused");
      // It may be missed before its process has ended.
      await hub.stop("SIGKILL");
      await hub.start();
    },
  };
}

/** The next `count` values of an async iterator, which stays open. */
export async function take(iterator, count) {
  const values = [];
  while (values.length < count) {
    const { value, done } = await iterator.next();
    assert.ok(!done, `it ended after ${JSON.stringify(values)}`);
    values.push(value);
  }
  return values;
}
