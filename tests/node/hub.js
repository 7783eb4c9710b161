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

export function binary() {
  return process.env.TIDEWIRE_BINARY || assert.fail("set TIDEWIRE_BINARY to the built binary, or run scripts/test");
}

/** Starts a hub on an empty store, whose admin token is ADMIN. It ends with the test `t`. */
export async function startHub(t, flags = [], command = "serve") {
  return startHubIn(t, await mkdtemp(join(tmpdir(), "tidewire-")), ["--admin-token", ADMIN, ...flags], command);
}

/** Starts one on the directory `data`, which is deleted at the end. */
export async function startHubIn(t, data, flags, command = "serve", variables = {}) {
  const args = [command, "--listen", "127.0.0.1:0", "--data", data, ...flags];
  let child, exited, address, shownToken;

  /** Each start takes a new port, since another test may have been given the old one meanwhile. */
  async function start() {
    const env = { RUST_LOG: "warn,redis=error", ...variables };
    child = spawn(binary(), args, { env, stdio: ["ignore", "pipe", "inherit"] });
    exited = once(child, "exit");
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    for (address = undefined; !address;) {
      const { value: line, done } = await lines.next();
      assert.ok(!done, "the hub did not start");
      shownToken ??= line.split("TIDEWIRE_TOKEN=")[1];
      address = line.split("http://")[1];
    }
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
    /** The admin token that the store made, if it had none and was given none. */
    shownToken,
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
