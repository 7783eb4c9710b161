// A hub in a process of its own, and a `ws` client for it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { WebSocket } from "ws";

export const ADMIN = "admin-token-of-the-tests";
const headers = { authorization: `Bearer ${ADMIN}` };

// Fails a test that would otherwise hang. It is far too long to be a claim about speed.
export const patience = { timeout: 120_000 };

export const STREAM = "channel:news";
export const EVENTS = "/api/v1/channels/news/events";

/** Starts a hub that ends with the test `t`. */
export async function startHub(t, flags = [], command = "serve") {
  const binary = process.env.TIDEWIRE_BINARY;
  assert.ok(binary, "set TIDEWIRE_BINARY to the built binary, or run scripts/test");
  const data = await mkdtemp(join(tmpdir(), "tidewire-"));
  const args = [command, "--listen", "127.0.0.1:0", "--admin-token", ADMIN, "--data", data, ...flags];
  let child, exited, address;

  /** Each start takes a new port, since another test may have been given the old one meanwhile. */
  async function start() {
    child = spawn(binary, args, { env: { RUST_LOG: "warn,redis=error" }, stdio: ["ignore", "pipe", "inherit"] });
    exited = once(child, "exit");
    const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    assert.ok(line, "the hub did not start");
    address = line.split("http://")[1];
  }
  async function stop(signal = "SIGTERM") {
    address = undefined;
    child.kill(signal);
    await exited;
  }
  t.after(async () => {
    await stop("SIGKILL");
    await rm(data, { recursive: true });
  });
  await start();

  return {
    data,
    start,
    stop,
    /** Absent while it is stopped. */
    get url() {
      return address && `http://${address}`;
    },
    follow: () => follow(address),
    async publish(value, channel = "news") {
      const body = JSON.stringify({ data: value });
      const url = `http://${address}/api/v1/channels/${channel}/events`;
      const response = await fetch(url, { method: "POST", headers, body });
      assert.equal(response.status, 200, await response.text());
    },
  };
}

/** A socket that follows STREAM. Reading fails if `ws` finds fault with a frame, or the socket closes. */
async function follow(address) {
  const socket = new WebSocket(`ws://${address}/ws`, { headers });
  const messages = on(socket, "message", { close: ["close"] });
  const send = (frame) => socket.send(JSON.stringify(frame));
  async function nextBytes() {
    const { value, done } = await messages.next();
    assert.ok(!done, "the socket closed");
    const [bytes, isBinary] = value;
    assert.equal(isBinary, false);
    return bytes;
  }
  const next = async () => JSON.parse(await nextBytes());

  assert.equal((await next()).type, "hello");
  send({ type: "subscribe", stream: STREAM });
  assert.equal((await next()).type, "subscribed");
  return { socket, send, next, nextBytes };
}
