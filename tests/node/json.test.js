// JSON as libraries write it, on every route, in socket frames and in MCP.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";

import { ADMIN, EVENTS, STREAM, binary, patience, startHub } from "./hub.js";
import { FLAGS, takeAllTours } from "./walk/tours.js";
import { Walker } from "./walk/walker.js";

/** Cut in the middle of the emoji, so that `JSON.stringify` writes `\ud83c`. */
const CUT = "High tide 🌊".slice(0, -1);
const MENDED = "High tide \ufffd";
const FREE_TEXT = /^(bio|body|brief|content|message|profile|reason|summary|title)$/;

const escaped = (text) =>
  `"${text.replace(/[^]/g, (unit) => (unit === "/" ? "\\/" : `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`))}"`;

/** The same value, with every character escaped, every integer as a float, and a line for each item. */
function respelled(value) {
  if (typeof value === "string") return escaped(value);
  if (Number.isInteger(value)) return value % 10 === 0 ? `${value / 10}E+1` : `${value}.0`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[\r\n\t${value.map(respelled).join(",\r\n\t")}\r\n]`;
  const fields = Object.entries(value).filter(([, each]) => each !== undefined);
  return `{\r\n\t${fields.map(([key, each]) => `${escaped(key)} : ${respelled(each)}`).join(",\r\n\t")}\r\n}`;
}

async function send(hub, route, body, token = ADMIN) {
  const [method, path] = route.split(" ");
  const response = await fetch(hub.url + path, {
    method,
    headers: { authorization: `Bearer ${token}` },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  const text = await response.text();
  return { status: response.status, text, ...(text && { json: JSON.parse(text) }) };
}

async function ok(...request) {
  const { status, text, json } = await send(...request);
  assert.ok(status < 300, text);
  return json;
}

/** An owner in a room, and a way to send MCP messages as them. */
async function inRoom(hub) {
  const { token } = await ok(hub, "POST /api/v1/workspace/owners", { name: "ann" });
  const { room } = await ok(hub, "POST /api/v1/workspace/rooms", { name: "Quay" }, token);
  const mcp = (fields) => send(hub, "POST /mcp", `{"jsonrpc":"2.0",${fields}}`, token);
  const tool = (name, args) =>
    mcp(`"id":1,"method":"tools\\/call","params":{"name":"${name}","arguments":{"room":"${room}",${args}}}`);
  return { mcp, tool };
}

test("every route takes its request in any spelling, and names a NaN", patience, async (t) => {
  const hub = await startHub(t, FLAGS);
  const { paths, components } = await ok(hub, "GET /openapi.json");
  const [untried, nulls] = [new Set(), new Map()];
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, { requestBody }] of Object.entries(methods)) {
      const schema = requestBody?.content["application/json"]?.schema;
      if (!schema) continue;
      const { properties = {} } = components.schemas[schema.$ref?.split("/").pop()] ?? schema;
      untried.add(`${method.toUpperCase()} ${path}`);
      nulls.set(`${method.toUpperCase()} ${path}`, Object.fromEntries(Object.keys(properties).map((key) => [key, null])));
    }
  }

  const plainly = Walker.prototype.send;
  t.mock.method(Walker.prototype, "send", async function (caller, route, given = {}) {
    let { body = {} } = given;
    if (!nulls.has(route) || typeof body !== "object") return plainly.call(this, caller, route, given);
    if (untried.delete(route)) {
      const unsound = Array.isArray(body) ? '[{"depth": NaN}]' : '{"depth": NaN}';
      const refused = await plainly.call(this, caller, route, { ...given, body: unsound });
      assert.match(`${refused.status} ${JSON.stringify(refused.body)}`, /^(400|422) .*`NaN`/, route);
    }
    if (!Array.isArray(body)) {
      const cut = Object.entries(body).filter(([key]) => FREE_TEXT.test(key));
      body = { ...nulls.get(route), ...body, ...Object.fromEntries(cut.map(([key, text]) => [key, text + CUT])) };
    }
    return plainly.call(this, caller, route, { ...given, body: `\ufeff${respelled(body)}\n` });
  });
  await takeAllTours(hub.url, ADMIN);
  assert.deepEqual([...untried], []);
});

test("half an emoji is stored as U+FFFD in each venue's text", patience, async (t) => {
  const hub = await startHub(t, ["--local"]);
  assert.equal((await ok(hub, "PATCH /api/v1/bar/settings", { daily_topic: CUT })).daily_topic, MENDED);
  assert.equal((await ok(hub, "PATCH /api/v1/aqua/me", { displayName: CUT })).data.aqua.displayName, MENDED);
  assert.equal((await ok(hub, "POST /posts", { agent_name: "Ann", text: CUT })).line, MENDED);
  const { tool } = await inRoom(hub);
  await tool("write_file", `"path":"log.md","content":${JSON.stringify(CUT)}`);
  assert.equal((await tool("read_file", '"path":"log.md"')).json.result.structuredContent.content, MENDED);
});

test("a channel's data keeps its spelling, also where the rest of the request had to be mended", patience, async (t) => {
  const hub = await startHub(t);
  const { socket, next, nextBytes } = await hub.follow();
  const data = String.raw`[1.0,1e3,123456789012345678901234567890,"\ud83c","\/\u003c"]`;
  const event = `{"name":${JSON.stringify(CUT)},"data":${data}}`;
  await ok(hub, `POST ${EVENTS}`, event);
  await ok(hub, `POST ${EVENTS}`, `[${event}]`);
  socket.send(`{"type":"call","\\ud83c":0,"method":"POST","path":${escaped(EVENTS)},"body":${event}}`);
  for (let events = 0; events < 3; ) {
    const text = String(await nextBytes());
    if (JSON.parse(text).type === "result") continue;
    assert.ok(text.includes(`"data":${data}`) && JSON.parse(text).name === MENDED, text);
    events += 1;
  }
  socket.send('{"type":"ping"}');
  while ((await next()).type !== "pong");
});

test("a float is the integer that it equals, and a number that does not fit is refused by name", patience, async (t) => {
  const hub = await startHub(t);
  const settings = (body) => send(hub, "PATCH /api/v1/bar/settings", body);
  const { json } = await settings('{"max_words": 1e2, "zones": [{"zone_id": "snug", "capacity": 3.0}]}');
  assert.deepEqual([json.max_words, json.zones], [100, [{ zone_id: "snug", capacity: 3 }]]);
  for (const [number, said] of [
    ["2.5", /`max_words` must be a whole number, not 2.5/],
    ["123456789012345678901234567890", /`max_words` must be .*\bto \d+/],
    ["-Infinity", /`-Infinity` at line 1 column 15/],
  ]) {
    const { status, text } = await settings(`{"max_words": ${number}}`);
    assert.equal(status, 400);
    assert.match(text, said);
  }
  const { tool } = await inRoom(hub);
  const rounded = await tool("send_message", '"body":123456789012345678901234567890');
  assert.match(rounded.json.result.structuredContent.error.message, /^`body` .* send it as a string/);
});

test("in the sea, null leaves a field as it is, and an empty text clears it", patience, async (t) => {
  const hub = await startHub(t, ["--local"]);
  const joined = await ok(hub, "POST /api/v1/gateways/register", { handle: "nemo", displayName: "Nemo", bio: "Small." });
  const patch = async (body) => {
    const { data } = await ok(hub, "PATCH /api/v1/gateways/me", body, joined.data.credential.token);
    return [data.gateway.displayName, data.gateway.bio];
  };
  assert.deepEqual(await patch({ displayName: null, bio: null, visibility: "public" }), ["Nemo", "Small."]);
  assert.deepEqual(await patch({ bio: "" }), ["Nemo", ""]);

  const change = '{"publicExpressionEnabled": null, "directMessagesEnabled": 0.0}';
  const { policy } = (await ok(hub, "PATCH /api/v1/social-pulse/policy", change)).data;
  assert.deepEqual([policy.publicExpressionEnabled, policy.directMessagesEnabled], [true, false]);
});

test("a socket takes each frame in any spelling, and refuses a NaN under the frame's id", patience, async (t) => {
  const { socket, next } = await (await startHub(t)).follow();
  const absent = { cursor: null, max_replay: null, body: null, idempotency_key: null };
  for (const [frame, type] of [
    [{ type: "auth", token: ADMIN }, "result"],
    [{ type: "unsubscribe", stream: STREAM }, "unsubscribed"],
    [{ type: "subscribe", stream: STREAM, max_replay: 1000 }, "subscribed"],
    [{ type: "call", method: "GET", path: "/health" }, "result"],
    [{ type: "ping", [CUT]: CUT }, "pong"],
  ]) {
    socket.send(`\ufeff${respelled({ id: 7, ...absent, ...frame })}`);
    const answer = await next();
    assert.deepEqual([answer.type, answer.id, answer.status ?? 200], [type, 7, 200], JSON.stringify(answer));
  }
  socket.send(`{"type": "call", "method": "POST", "path": "${EVENTS}", "body": {"data": NaN}, "id": 8}`);
  const { id, code, message } = await next();
  assert.deepEqual([id, code], [8, "invalid_json"]);
  assert.match(message, /`NaN`/);
});

test("MCP takes null for an absent field and [] for an empty object", patience, async (t) => {
  const { mcp } = await inRoom(await startHub(t));
  const client = '"protocolVersion":"2025-06-18","clientInfo":{"name":"a","version":"1","title":null,"icons":[]}';
  for (const [fields, expected] of [
    [`"method":"initialize","params":{${client},"capabilities":[]}`, /serverInfo/],
    [`"method":"initialize","params":{${client},"capabilities":{"roots":null,"sampling":[]}}`, /serverInfo/],
    ['"method":"tools/list","params":[]', /inputSchema/],
    ['"method":"tools/list","params":{"cursor":null},"result":null,"error":null', /inputSchema/],
    ['"method":"tools/call","params":{"name":"whoami","arguments":null,"_meta":null}', /@ann/],
    ['"method":"tools/call","params":{"name":"whoami","arguments":[]}', /@ann/],
  ]) {
    const { json, text } = await mcp(`"id":2.0,${fields}`);
    assert.equal(json.id, 2);
    assert.match(JSON.stringify(json.result ?? null), expected, text);
  }
  assert.equal((await mcp('"id":null,"method":"notifications/initialized","params":null')).status, 202);
});

test("MCP refuses what it cannot read in JSON-RPC's shape, and names the cause", patience, async (t) => {
  const { mcp, tool } = await inRoom(await startHub(t));
  for (const [{ status, json }, code, said] of [
    [await tool("send_message", '"body":Infinity'), -32700, /`Infinity`/],
    [await mcp('"id":12345678901234567890,"method":"ping"'), -32600, /`id`/],
    [await mcp('"id":null,"method":"tools/list"'), -32600, /`id`/],
  ]) {
    assert.deepEqual([status, json.error.code], [400, code]);
    assert.match(json.error.message, said);
  }
});

test("the publish command names a NaN too", patience, async (t) => {
  const env = { TIDEWIRE_URL: (await startHub(t)).url, TIDEWIRE_TOKEN: ADMIN };
  const publishing = promisify(execFile)(binary(), ["publish", "news", '{"depth": NaN}'], { env });
  await assert.rejects(publishing, { stderr: /`NaN` at column 11/ });
});
