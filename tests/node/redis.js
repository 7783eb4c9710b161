// A real `redis-server` on a free loopback port.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** Starts one that a hub accepts and that ends with the test `t`, and returns its URL. It deletes `directory` then. */
export async function startRedis(t, directory) {
  const cwd = directory ?? (await mkdtemp(join(tmpdir(), "tidewire-redis-")));
  let child, exited;
  t.after(async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(cwd, { recursive: true });
  });
  // Another test may take the port between its release here and the server's bind.
  for (let attempt = 0; attempt < 5; attempt++) {
    const port = await freePort();
    const flags = `--bind 127.0.0.1 --port ${port} --appendonly yes --appendfsync always`.split(" ");
    child = spawn("redis-server", flags, { cwd, stdio: ["ignore", "pipe", "inherit"] });
    exited = once(child, "exit");
    for await (const line of createInterface(child.stdout)) {
      if (line.includes("Ready to accept connections")) return `redis://127.0.0.1:${port}`;
    }
  }
  assert.fail("redis-server did not start");
}

/** Runs one command, and returns the lines of its answer. */
export function redisCli(url, ...words) {
  return execFileSync("redis-cli", ["-e", "-u", url, ...words], { encoding: "utf8" })
    .trim()
    .split(/\r?\n/);
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}
