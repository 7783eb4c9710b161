// The workspace through the official TypeScript MCP clients, which share no code with the hub.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Client as ClientV2, StreamableHTTPClientTransport as TransportV2 } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { countTokens as countCl100k } from "gpt-tokenizer/encoding/cl100k_base";
import { countTokens as countO200k } from "gpt-tokenizer/encoding/o200k_base";

import { ADMIN, patience, startHub } from "./hub.js";
import { startRedis } from "./redis.js";

const V1 = { name: "version 1", Client: ClientV1, Transport: TransportV1, revision: "2025-11-25" };
const V2 = { name: "version 2", Client: ClientV2, Transport: TransportV2, revision: "2025-11-25" };
const V2_NEGOTIATING = {
  ...V2,
  name: "version 2, negotiating",
  options: { versionNegotiation: { mode: "auto" } },
  revision: "2026-07-28",
};

/** A room with two agents, and their tokens. */
async function setUp(hub) {
  async function post(token, path, body) {
    const request = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
    const response = await fetch(`${hub.url}/api/v1/workspace/${path}`, request);
    assert.equal(response.status, 200);
    return response.json();
  }
  const { token: ada } = await post(ADMIN, "owners", { name: "ada" });
  const team = { room: (await post(ada, "rooms", { name: "Refactor" })).room };
  for (const name of ["lead", "coder"]) {
    const { plate, token } = await post(ada, "agents", { name });
    await post(ada, `rooms/${team.room}/members`, { plate });
    team[name] = token;
  }
  return team;
}

/** A client that connects once, and whose requests go to each of `nodes` in turn, as behind a balancer. */
async function connect(t, { Client, Transport, options }, nodes, token) {
  const agent = { client: new Client({ name: "test", version: "1" }, options), errors: [] };
  let turn = 0;
  const transport = new Transport(new URL("/mcp", nodes[0].url), {
    requestInit: { headers: { authorization: `Bearer ${token}` } },
    fetch(_, request) {
      agent.revision = new Headers(request.headers).get("mcp-protocol-version");
      return fetch(new URL("/mcp", nodes[turn++ % nodes.length].url), request);
    },
  });
  // oxlint-disable-next-line unicorn/prefer-add-event-listener -- an MCP client is no EventTarget
  agent.client.onerror = (error) => agent.errors.push(error);
  await agent.client.connect(transport);
  t.after(() => agent.client.close());

  agent.attempt = (name, args) => agent.client.callTool({ name, arguments: args });
  agent.call = async (name, args) => {
    const { isError, content, structuredContent } = await agent.attempt(name, args);
    assert.ok(!isError, content[0].text);
    return structuredContent;
  };
  return agent;
}

for (const sdk of [V1, V2, V2_NEGOTIATING]) {
  test(`${sdk.name} takes a task from creation to done, across nodes and a crash of both`, patience, async (t) => {
    const flags = ["--redis", await startRedis(t)];
    const nodes = await Promise.all([startHub(t, flags), startHub(t, flags)]);
    const { room, ...tokens } = await setUp(nodes[0]);
    const lead = await connect(t, sdk, nodes, tokens.lead);
    const coder = await connect(t, sdk, nodes, tokens.coder);
    const { tools } = await coder.client.listTools();
    assert.ok(tools.some(({ name }) => name === "claim_task"));
    const { session_id: instance_id } = await coder.call("whoami");

    const waiting = coder.call("check_mentions", { instance_id, wait_seconds: 50 });
    const work = { room, title: "Port the parser", definition_of_done: "Its tests pass", assignee: "@coder" };
    const { task_id } = await lead.call("create_task", work);
    assert.equal((await waiting).mentions[0].task_id, task_id);
    const claim = { task_id, instance_id, idempotency_key: "claim" };
    const { lease_id } = await coder.call("claim_task", claim);

    await Promise.all(nodes.map((node) => node.stop("SIGKILL").then(node.start)));
    assert.equal((await coder.call("claim_task", claim)).lease_id, lease_id);
    const { isError, structuredContent } = await coder.attempt("claim_task", { task_id, instance_id: "rival" });
    assert.deepEqual([isError, structuredContent.error.code], [true, "already_claimed"]);
    await coder.call("write_file", { room, path: "notes.md", content: "Ported 🌊" });
    await coder.call("set_status", { task_id, lease_id, status: "done", result_ref: "file:notes.md" });

    const [report] = (await lead.call("check_mentions")).mentions;
    assert.deepEqual([report.kind, report.task_id], ["report", task_id]);
    assert.equal((await lead.call("ack_mentions", { mention_ids: [report.mention_id] })).pending_mentions, 0);
    const [{ record }] = (await lead.call("read_board", { room })).done;
    assert.deepEqual([record.task_id, record.status], [task_id, "done"]);
    assert.equal((await lead.call("read_file", { room, path: record.result_ref })).content, "Ported 🌊");
    assert.equal(coder.revision, sdk.revision);
    assert.deepEqual([...lead.errors, ...coder.errors], []);
  });
}

test("what no official client sends gets the status and the error that MCP names", patience, async (t) => {
  const hub = await startHub(t);
  const authorization = `Bearer ${(await setUp(hub)).coder}`;
  const url = `${hub.url}/mcp`;
  async function verdict(message, headers = {}) {
    const body = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", id: 1, ...message });
    const response = await fetch(url, { method: "POST", headers: { authorization, ...headers }, body });
    const isJson = response.headers.get("content-type") === "application/json";
    return [response.status, isJson ? (await response.json()).error?.code : undefined];
  }
  function stateless(method, revision, headers) {
    const meta = { "io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {} };
    const mirrored = { "mcp-protocol-version": revision, "mcp-method": method };
    return verdict({ method, params: { _meta: meta } }, { ...mirrored, ...headers });
  }
  const [list, { revision }] = [{ method: "tools/list" }, V2_NEGOTIATING];

  assert.deepEqual(await verdict(list, { "mcp-session-id": "of another server" }), [200, undefined]);
  assert.deepEqual(await verdict(list, { "mcp-protocol-version": "1999-01-01" }), [400, undefined]);
  assert.deepEqual(await verdict("{"), [400, -32700]);
  assert.deepEqual(await verdict(JSON.stringify([{ jsonrpc: "2.0", id: 1, ...list }])), [400, -32600]);
  assert.deepEqual(await stateless("tools/list", revision), [200, undefined]);
  assert.deepEqual(await stateless("tools/list", "2999-01-01"), [400, -32022]);
  assert.deepEqual(await stateless("tools/list", revision, { "mcp-method": "tools/call" }), [400, -32020]);
  assert.deepEqual(await stateless("tools/list", revision, { "mcp-protocol-version": V1.revision }), [400, -32020]);
  assert.deepEqual(await stateless("tools/dance", revision), [404, -32601]);
  for (const method of ["GET", "DELETE"]) {
    const response = await fetch(url, { method, headers: { authorization } });
    assert.deepEqual([response.status, response.headers.get("allow")], [405, "POST"]);
  }
  assert.match((await fetch(url, { method: "POST" })).headers.get("www-authenticate"), /^Bearer realm="\w+"$/);
});

test("an agent's list of tools is under 4,000 tokens", patience, async (t) => {
  const hub = await startHub(t);
  const { client } = await connect(t, V1, [hub], (await setUp(hub)).coder);
  const list = await client.listTools();
  assert.equal(list.nextCursor, undefined);
  for (const [encoding, count] of Object.entries({ cl100k: countCl100k, o200k: countO200k })) {
    const tokens = count(JSON.stringify(list));
    t.diagnostic(`${list.tools.length} tools are ${tokens} tokens in ${encoding}`);
    assert.ok(tokens < 4000);
  }
});
