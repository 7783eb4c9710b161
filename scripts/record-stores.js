// Writes this version's stores into tests/fixtures/stores/, for every later version to open. See docs/compatibility.md.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { binary, startHubIn } from "../tests/node/hub.js";
import { redisCli, startRedis } from "../tests/node/redis.js";
import { CHANNEL_EVENTS, fill } from "../tests/node/stores/fill.js";
import { record } from "../tests/node/stores/record.js";
import { FLAGS, takeAllTours } from "../tests/node/walk/tours.js";

const NOTE = "Every key, code and secret in this archive was made for a test, and opens nothing else.";

// Time must not take anything away, so channels are kept for a century. No flag sets a receipt's life. On Redis its
// expiry is therefore the one thing that the hub did not write, and the embedded store is opened with the clock put back.
const KEEPING = ["--channel-retain-age", "99y", "--channel-retain-events", String(CHANNEL_EVENTS)];
const FAR_OFF = Date.parse("2200-01-01");

/** Each takes the store from a stopped hub, and puts it in `to`. */
const SAVERS = {
  sqlite: ({ data }, to) => cp(data, to, { recursive: true }),

  async redis({ redis }, to) {
    for (const key of redisCli(redis, "KEYS", "*:receipt:*")) redisCli(redis, "PEXPIREAT", key, FAR_OFF);
    // Plain commands load into any Redis, where a snapshot would need one as new as this.
    redisCli(redis, "CONFIG", "SET", "aof-use-rdb-preamble", "no");
    redisCli(redis, "BGREWRITEAOF");
    while (redisCli(redis, "INFO", "persistence").includes("aof_rewrite_in_progress:1")) await sleep(50);
    const [, directory] = redisCli(redis, "CONFIG", "GET", "dir");
    await cp(join(directory, "appendonlydir"), join(to, "appendonlydir"), { recursive: true });
  },
};

const version = execFileSync(binary(), ["--version"], { encoding: "utf8" }).trim().split(" ").pop();

for (const [kind, save] of Object.entries(SAVERS)) {
  test(`record ${version} on ${kind}`, async (t) => {
    const archive = fileURLToPath(new URL(`../tests/fixtures/stores/${version}-${kind}.tar.gz`, import.meta.url));
    assert.ok(!existsSync(archive), `${archive} exists, and a released store is never replaced`);

    const [flags, redis] = [[...FLAGS, ...KEEPING], kind === "redis" && (await startRedis(t))];
    const data = await mkdtemp(join(tmpdir(), "tidewire-"));
    const hub = await startHubIn(t, data, [...flags, ...(redis ? ["--redis", redis] : [])]);
    const walker = await takeAllTours(hub.url, hub.shownToken);
    walker.tokens.firstAdmin = hub.shownToken;
    const recording = await record(walker, await fill(walker));
    assert.deepEqual(walker.faults, []);
    await hub.stop();
    const stoppedAt = Date.now();

    const folder = await mkdtemp(join(tmpdir(), "tidewire-"));
    t.after(() => rm(folder, { recursive: true }));
    await save({ data, redis }, folder);
    await writeFile(join(folder, "recording.json"), JSON.stringify({ note: NOTE, flags, stoppedAt, ...recording }));
    execFileSync("tar", ["-czf", archive, "--owner=0", "--group=0", "-C", folder, "."]);
  });
}
