// The programs in tests/python/, most of which are clients.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const inRepository = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));

function command(program, args) {
  const python = process.env.TIDEWIRE_PYTHON ?? inRepository("target/venv/bin/python");
  assert.ok(existsSync(python), `there is no ${python}; scripts/test installs it`);
  // No environment, so that no proxy setting applies.
  return [python, [inRepository(`tests/python/${program}`), ...args], { env: {} }];
}

/** Runs one to its end, and gives the JSON that it printed. */
export async function printedBy(program, ...args) {
  return JSON.parse((await promisify(execFile)(...command(program, args))).stdout);
}

/** Runs one until the test `t` ends. `hear` gets each text that it prints, and an error if it exits. */
function run(t, program, args, hear) {
  const child = spawn(...command(program, args));
  let complaint = "";
  child.stderr.on("data", (text) => (complaint += text));
  child.on("close", () => hear(new Error(`${program} ended:\n${complaint}`)));
  createInterface(child.stdout).on("line", (line) => hear(JSON.parse(line)));
  t.after(() => child.kill("SIGKILL"));
  return child;
}

export const readers = Object.fromEntries(
  ["requests", "requests with decode_unicode", "httpx", "sseclient-py", "requests-sse", "httpx-sse"].map((name) => [
    name,
    (t, url, hear) => void run(t, "read_sse.py", [name, url], hear),
  ]),
);

export const sockets = Object.fromEntries(
  ["websockets", "websocket-client"].map((name) => [
    name,
    (t, url, subprotocols, hear) => {
      const { stdin } = run(t, "talk_websocket.py", [name, url, ...subprotocols], hear);
      return (text) => stdin.write(`${text}\n`);
    },
  ]),
);
