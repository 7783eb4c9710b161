// The hub frames its own WebSocket messages, so a client that shares no code with it checks them.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { test } from "node:test";

import { EVENTS, STREAM, patience, startHub } from "./hub.js";

test("frames are read on both sides of each change of length encoding", patience, async (t) => {
  const hub = await startHub(t);
  const client = await hub.follow();

  // No event is short enough for a 7-bit length, but a pong grows with its id.
  const emptyPong = JSON.stringify({ type: "pong", id: "" }).length;
  for (const length of [124, 125, 126, 127]) {
    const id = "i".repeat(length - emptyPong);
    client.send({ type: "ping", id });
    const bytes = await client.nextBytes();
    assert.equal(bytes.length, length);
    assert.deepEqual(JSON.parse(bytes), { type: "pong", id });
  }

  await hub.publish("");
  const emptyEvent = (await client.nextBytes()).length;
  for (const length of [65_534, 65_535, 65_536, 65_537, 1_000_000]) {
    const data = "🌊" + "x".repeat(length - emptyEvent - Buffer.byteLength("🌊"));
    await hub.publish(data);
    const bytes = await client.nextBytes();
    assert.equal(bytes.length, length);
    assert.equal(JSON.parse(bytes).data, data);
  }
});

test("pings in both directions fall between frames that are only partly written", patience, async (t) => {
  const hub = await startHub(t, ["--peer-timeout", "9s"]);
  // The hub pings each socket on its own clock, so the younger one's ping shows that the older's is due.
  const [client, witness] = [await hub.follow(), await hub.follow()];
  witness.send({ type: "unsubscribe", stream: STREAM });
  const hubHasPinged = once(witness.socket, "ping");

  const arrivals = [];
  client.socket.on("message", () => arrivals.push("message"));
  client.socket.on("ping", () => arrivals.push("ping"));
  const pongs = [];
  client.socket.on("pong", (payload) => pongs.push(String(payload)));

  // Several times what the kernel buffers for a socket that has not been reading.
  const sizes = [900_001, 10, 70_000, 700_003, 300, 800_005, 600_007, 20];
  const events = sizes.map((size, n) => String(n).repeat(size));
  client.socket.pause();
  const publishing = (async () => {
    for (const [n, data] of events.entries()) {
      await hub.publish(data);
      client.socket.ping(`ping ${n}`);
    }
  })();
  await hubHasPinged;
  client.socket.resume();
  await publishing;

  for (const data of events) assert.ok((await client.next()).data === data, "an event was changed or lost");
  while (pongs.length < events.length) await once(client.socket, "pong");
  assert.deepEqual(pongs, [...events.keys()].map((n) => `ping ${n}`));
  const ping = arrivals.indexOf("ping");
  assert.ok(ping >= 0 && ping < arrivals.lastIndexOf("message"), `no ping among the events: ${arrivals}`);
});

test("a message in fragments is read whole, with a ping in its middle", patience, async (t) => {
  const hub = await startHub(t);
  const client = await hub.follow();
  const data = "🌊".repeat(20_000);
  const call = Buffer.from(JSON.stringify({ type: "call", method: "POST", path: EVENTS, body: { data } }));
  const insideCharacter = call.indexOf("🌊") + 1;

  client.socket.send(call.subarray(0, insideCharacter), { binary: false, fin: false });
  client.socket.ping();
  await once(client.socket, "pong");
  client.socket.send(call.subarray(insideCharacter), { binary: false, fin: true });

  const frames = [await client.next(), await client.next()];
  assert.equal(frames.find((frame) => frame.type === "result").status, 200);
  assert.equal(frames.find((frame) => frame.type === "event").data, data);
});

test("closing is clean, whichever side begins", patience, async (t) => {
  const hub = await startHub(t);
  const staying = await hub.follow();
  for (const code of [undefined, 1000, 1001, 4000]) {
    const leaving = await hub.follow();
    leaving.socket.close(code);
    assert.equal((await once(leaving.socket, "close"))[0], code ?? 1000);
  }
  hub.stop();
  assert.equal((await once(staying.socket, "close"))[0], 1012);
});

test("only a whole handshake opens a socket, and only a subprotocol that the hub speaks is agreed", patience, async (t) => {
  const { hostname, port } = new URL((await startHub(t)).url);
  // The key and its answer are the example in RFC 6455.
  const whole = [
    "GET /ws HTTP/1.1",
    "Host: hub",
    "Connection: keep-alive, UPGRADE",
    "Upgrade: WebSocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Extensions: permessage-deflate",
    "Sec-WebSocket-Protocol: chat",
    "\r\n",
  ].join("\r\n");
  async function headOfAnswer(request) {
    const socket = connect(Number(port), hostname);
    socket.write(request);
    let answer = "";
    for await (const bytes of socket) if ((answer += bytes).includes("\r\n\r\n")) break;
    return answer.split("\r\n\r\n")[0];
  }

  const accepted = await headOfAnswer(whole);
  assert.match(accepted, /^HTTP\/1.1 101 /);
  assert.match(accepted, /^sec-websocket-accept: s3pPLMBiTxaQ9kYGzzhZRbK\+xOo=$/m);
  assert.doesNotMatch(accepted, /extensions|sec-websocket-protocol|content-length/i);
  for (const name of ["tidewire", "json"]) {
    const agreed = await headOfAnswer(whole.replace("chat", `chat, ${name}`));
    assert.match(agreed, new RegExp(`^sec-websocket-protocol: ${name}$`, "m"));
  }
  for (const [right, wrong] of [
    ["GET", "HEAD"],
    ["HTTP/1.1", "HTTP/1.0"],
    [", UPGRADE", ""],
    ["Upgrade: WebSocket", "Upgrade: h2c"],
    ["Version: 13", "Version: 8"],
    ["ZSBub25jZQ==", ""],
  ]) {
    const refused = await headOfAnswer(whole.replace(right, wrong));
    assert.match(refused, /^HTTP\/1.. 426 /, `without ${right}`);
    assert.match(refused, /^sec-websocket-version: 13$/m);
  }
});
