// The package as a user gets it: packed, installed elsewhere, type-checked and run.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { install } from "../clients/javascript/install.js";
import { TRANSPORTS, setUp } from "./client.js";
import { ADMIN, EVENTS, STREAM, patience } from "./hub.js";

const run = promisify(execFile);
const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const PROGRAM = `
import { ChannelState, Tidewire, TidewireError, type Status, type StreamEvent } from "tidewire-client";

export async function echo(url: string, token: string): Promise<StreamEvent<number>> {
  const hub = new Tidewire(url, { token: async () => token });
  hub.onStatus((status: Status) => status.error?.code satisfies string | undefined);
  return new Promise<StreamEvent<number>>((event, end) => {
    const snapshot = () => hub.call<{ cursor: string }>("POST", "${EVENTS}", { data: 7 }).catch(end);
    hub.follow<object, number>("${STREAM}", { snapshot, event, end });
  }).finally(() => hub.close());
}

export function mistakes(hub: Tidewire, error: TidewireError) {
  // @ts-expect-error
  hub.status.state === "open";
  // @ts-expect-error
  hub.follow<object, number>("bar", { event: ({ data }) => data.length });
  // @ts-expect-error
  error.status satisfies string;
  // @ts-expect-error
  new ChannelState<number>().entries.get("answer")?.status === "finished";
  // @ts-expect-error
  new ChannelState<number, string>().presence.get("ada")?.data.toFixed();
  // @ts-expect-error
  hub.watch<number>("run").getSnapshot().entries.clear();
  // @ts-expect-error
  hub.streamText("run", { key: "answer" }, ({ append }) => append(7));
  // @ts-expect-error
  hub.streamText("run", { key: "answer" }, async ({ signal }) => signal.aborted) satisfies Promise<string>;
}
`;

async function filesIn(folder) {
  const names = await readdir(folder, { recursive: true });
  const read = async (name) => [name, await readFile(join(folder, name), "utf8")];
  return Object.fromEntries(await Promise.all(names.filter((name) => name.endsWith(".d.ts")).map(read)));
}

test("the declarations in the repository are those of the source", patience, async (t) => {
  const fresh = await mkdtemp(join(tmpdir(), "tidewire-types-"));
  t.after(() => rm(fresh, { recursive: true }));
  await run(inRepository("node_modules/.bin/tsc"), ["--outDir", fresh], { cwd: inRepository("web/client") });
  const kept = await filesIn(inRepository("web/client/types"));
  assert.deepEqual(kept, await filesIn(fresh), "run `npm run types` in web/client");
});

test("the packed client installs, has its types and works", patience, async (t) => {
  const cwd = await mkdtemp(join(tmpdir(), "tidewire-client-"));
  t.after(() => rm(cwd, { recursive: true }));
  await install(cwd);

  const installed = join(cwd, "node_modules/tidewire-client");
  const files = ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "package.json", "src", "types"];
  assert.deepEqual((await readdir(installed)).toSorted(), files);
  const { version } = JSON.parse(await readFile(join(installed, "package.json")));
  assert.ok((await readFile(inRepository("Cargo.toml"), "utf8")).includes(`\nversion = "${version}"`));

  await writeFile(join(cwd, "program.ts"), PROGRAM);
  const flags = ["--strict", "--module", "nodenext", "--target", "es2022", "program.ts"];
  await run(inRepository("node_modules/.bin/tsc"), flags, { cwd }).catch(({ stdout }) => assert.fail(stdout));
  const { hub } = await setUp(t);
  const { echo } = await import(join(cwd, "program.js"));
  assert.equal((await echo(hub.url, ADMIN)).data, 7);
});

for (const transport of TRANSPORTS) {
  test(`after close() on a dead ${transport} connection, nothing keeps Node running`, patience, async (t) => {
    const { proxy, until } = await setUp(t, { rules: { "/health": "hang", "/ready": { status: 503 } } });
    const script = `
      import { WebSocket } from "ws";
      import { Tidewire } from "./web/client/src/index.js";
      const options = { token: () => "${ADMIN}", WebSocket, transports: ["${transport}"] };
      const hub = new Tidewire("${proxy.url}", options);
      const hang = () => ["/ready", "/health"].forEach((path) => hub.call("GET", path).catch(() => {}));
      hub.follow("${STREAM}", { snapshot: hang });
      await process.stdin.toArray();
      hub.close();
      console.log(JSON.stringify(process.getActiveResourcesInfo()));`;
    const options = { cwd: inRepository(""), signal: t.signal };
    const exited = run(process.execPath, ["--input-type=module", "--eval", script], options);
    await Promise.race([until(() => proxy.seen("/health").length > 0), exited]);
    proxy.freeze();
    exited.child.stdin.end();
    assert.ok(!JSON.parse((await exited).stdout).includes("Timeout"));
  });
}
