// The hub as ordinary client libraries meet it: from PyPI, from npm, and in Chromium.

import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";

import { WebSocket } from "ws";

import { ADMIN, startHub } from "./hub.js";
import { READERS, SOCKETS, openSocket, read } from "./libraries/clients.js";
import { startRelay } from "./relay.js";

// Longer than the usual, since these tests start some thirty programs at once.
const patience = { timeout: 300_000 };

const CHANNEL = "public.news";
const STREAM = `channel:${CHANNEL}`;
const EVENTS = `/api/v1/channels/${CHANNEL}/events`;

/** Whatever some library takes for the end of a line. In Å and ✅, a byte of the UTF-8 is Latin-1's. */
const AWKWARD = "a\u2028b\u2029c\u0085d\v\f\x1c\x1d\x1e\0e\r\n\ndata: {}\n\n\ufeff Å ✅ 🌊";
/** Longer than any library's buffer and than a write of the hub, with characters across their ends. */
const LONG = `🌊${AWKWARD}`.repeat(2000);

async function post(hub, path, body, token = ADMIN) {
  const headers = { authorization: `Bearer ${token}` };
  return (await fetch(hub.url + path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Starts every reader on `url`. Returns a function that runs one step on all of them. */
async function readWithAll(t, url) {
  const clients = await Promise.all(Object.keys(READERS).map((name) => read(t, name, url)));
  return async (step) => {
    const outcomes = await Promise.allSettled(clients.map(step));
    assert.deepEqual(outcomes.flatMap(({ reason }) => reason?.message ?? []), []);
  };
}

/** A step: the next event has this data. */
const gets = (data, others) => async (client) =>
  assert.ok((await client.next("event", others)).data === data, `${client.name} got other data`);

describe("every SSE reader", { concurrency: true }, () => {
  test("gets each event whole, with nothing after it to push it out, and resumes", patience, async (t) => {
    let started;
    const url = await startRelay(t, () => started.then(() => new URL(hub.url).port));
    // No keep-alive comes within the test.
    const hub = await (started = startHub(t, ["--no-rate-limits", "--peer-timeout", "1h"]));
    await hub.publish(AWKWARD, CHANNEL);
    const all = await readWithAll(t, `${url}/sse?stream=${STREAM}`);
    await all(async (client) => assert.equal((await client.next("subscribed")).snapshot.data, AWKWARD));

    for (const data of [1, AWKWARD, LONG, 2]) {
      await hub.publish(data, CHANNEL);
      await all(gets(data));
    }
    await post(hub, EVENTS, { name: AWKWARD, data: 3 });
    await all(async (client) => assert.equal((await client.next("event")).name, AWKWARD));

    // The relay holds the readers back until there is something to replay.
    await (started = hub.stop().then(hub.start).then(() => hub.publish(AWKWARD, CHANNEL)));
    await all(gets(AWKWARD));
    await all((client) => client.next("caught_up"));
    await hub.publish(4, CHANNEL);
    await all(gets(4));
  });

  test("makes no event of a keep-alive", patience, async (t) => {
    const hub = await startHub(t, ["--no-rate-limits", "--peer-timeout", "3s"]);
    const url = `${hub.url}/sse?stream=${STREAM}`;
    const all = await readWithAll(t, url);
    await all((client) => client.next("subscribed"));

    // By the third on a stream that opened after theirs, they have each had two.
    let text = "";
    for await (const piece of (await fetch(url)).body.pipeThrough(new TextDecoderStream())) {
      if ((text += piece).match(/^:/gm)?.length >= 3) break;
    }
    assert.match(text, /^:/m);
    await hub.publish(1, CHANNEL);
    await all(gets(1));
  });

  test("is told of overload in a frame, and gets in afterwards", patience, async (t) => {
    const places = Object.keys(READERS).length;
    const hub = await startHub(t, ["--max-anonymous-connections", String(places)]);
    const crowd = Array.from({ length: places }, () => new WebSocket(`${hub.url.replace("http", "ws")}/ws`));
    await Promise.all(crowd.map((socket) => once(socket, "message")));
    await hub.publish(1, CHANNEL);
    const all = await readWithAll(t, `${hub.url}/sse?stream=${STREAM}&cursor=start`);
    await all(async (client) => assert.ok((await client.next("error")).retry_after_seconds));
    for (const socket of crowd) socket.terminate();
    await all(gets(1, ["error"]));
  });

  test("is told of an expired ticket in a frame", patience, async (t) => {
    const hub = await startHub(t, ["--no-rate-limits", "--jwt-secret", "a secret of thirty-two bytes or more"]);
    let ticket;
    while (!ticket) {
      const { token } = await post(hub, "/api/v1/channel-tokens", { subscribe: ["news"], ttl_seconds: 1 });
      ({ ticket } = await post(hub, "/api/v1/tickets", {}, token));
    }
    const url = `${hub.url}/sse?stream=channel:news&ticket=${ticket}`;
    // This stream ends when the token does.
    await (await fetch(url)).text();
    const all = await readWithAll(t, url);
    await all(async (client) => assert.equal((await client.next("unsubscribed")).reason, "token_expired"));
  });
});

for (const name of Object.keys(SOCKETS)) {
  test(`${name} gets the subprotocol that it asks for, and its own text back`, patience, async (t) => {
    const hub = await startHub(t);
    for (const offered of [[], ["tidewire"], ["mqtt", "json"]]) {
      const socket = await openSocket(t, name, `${hub.url.replace("http", "ws")}/ws`, offered);
      assert.equal(socket.subprotocol, offered.at(-1) ?? "");
      const data = `${LONG}\ud83c`;
      for (const frame of [
        { type: "auth", token: ADMIN },
        { type: "subscribe", stream: STREAM },
        { type: "call", method: "POST", path: EVENTS, body: { data } },
      ]) {
        await socket.send(JSON.stringify(frame));
        // Before it, a message of this size would be over the limit.
        if (frame.type === "auth") assert.equal((await socket.next("result")).status, 200);
      }
      await gets(data, ["result"])(socket);
    }
  });
}

test("a NaN from Python's json.dumps is named, under the id of its call", patience, async (t) => {
  const hub = await startHub(t);
  const socket = await openSocket(t, "websockets", `${hub.url.replace("http", "ws")}/ws`, []);
  socket.send(`{"type": "call", "id": 1, "method": "POST", "path": "${EVENTS}", "body": {"data": NaN}}`);
  const { id, message } = await socket.next("error");
  assert.deepEqual([id, message.includes("`NaN`")], [1, true]);
});

test("a proxy's Basic login is passed over on a public stream, and opens no other", patience, async (t) => {
  const hub = await startHub(t);
  const headers = { authorization: `Basic ${btoa(`admin:${ADMIN}`)}` };
  for (const path of ["/sse", "/poll", "/history"]) {
    for (const [stream, status] of [[STREAM, 200], ["channel:news", 401]]) {
      const response = await fetch(`${hub.url}${path}?stream=${stream}`, { headers });
      assert.equal(response.status, status, `${path} of ${stream}`);
      await response.body.cancel();
    }
  }
  const [hello] = await once(new WebSocket(`${hub.url.replace("http", "ws")}/ws`, { headers }), "message");
  assert.equal(JSON.parse(hello).type, "hello");
});

test("two streams in one URL are refused, and the error says so", patience, async (t) => {
  const hub = await startHub(t);
  for (const path of ["/sse", "/poll", "/history"]) {
    const response = await fetch(`${hub.url}${path}?stream=bar&stream=sea`);
    assert.equal(response.status, 400, path);
    assert.match((await response.json()).error.message, /`stream`/);
  }
});
