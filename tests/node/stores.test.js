// Every store that a release wrote opens whole: this version says of it all that the release said.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtemp, readFile, readdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { patience, startHubIn } from "./hub.js";
import { redisCli, startRedis } from "./redis.js";
import { Reader } from "./stores/reader.js";
import { JWT_SECRET, sign } from "./walk/callers.js";

const FOLDER = fileURLToPath(new URL("../fixtures/stores/", import.meta.url));
const archives = await readdir(FOLDER);

const scratch = () => mkdtemp(join(tmpdir(), "tidewire-"));

/** The changelog's step for a JWT secret that is too short: a new one, and tokens that are signed with it. */
function changeSecret({ flags, tokens }) {
  flags[flags.indexOf("--jwt-secret") + 1] = JWT_SECRET;
  for (const [name, token] of Object.entries(tokens)) {
    if (token?.startsWith("eyJ")) tokens[name] = sign(token.slice(0, token.lastIndexOf(".")));
  }
}

/** The variables that put a hub's clock back to `time`, when the store's receipt had not expired. */
function clockAt(time) {
  const library = execFileSync("faketime", ["-m", "-f", "+0", "printenv", "LD_PRELOAD"], { encoding: "utf8" });
  const seconds = Math.floor((Date.now() - time) / 1000);
  return { LD_PRELOAD: library.trim(), FAKETIME: `-${seconds}`, FAKETIME_DONT_FAKE_MONOTONIC: "1" };
}

/** Starts a hub on a copy of an archive's store. `prepare` may first change what is in Redis. */
async function open(t, archive, prepare) {
  const folder = await scratch();
  execFileSync("tar", ["-xzf", join(FOLDER, archive), "--no-same-owner", "-C", folder]);
  const recording = JSON.parse(await readFile(join(folder, "recording.json")));
  changeSecret(recording);
  const redis = archive.includes("-redis.") && (await startRedis(t, folder));
  prepare?.(redis);
  const hub = await (redis
    ? startHubIn(t, await scratch(), [...recording.flags, "--redis", redis])
    : startHubIn(t, folder, recording.flags, "serve", clockAt(recording.stoppedAt ?? Date.now())));
  return { ...recording, hub, reader: new Reader(hub.url, recording.tokens) };
}

/** A later version may add fields. Lists and values must be as they were. */
function assertContains(got, recorded, where) {
  if (typeof recorded !== "object" || recorded === null) {
    return assert.equal(got, recorded, `${where} is ${JSON.stringify(got)}, and was ${JSON.stringify(recorded)}`);
  }
  assert.ok(typeof got === "object" && got !== null, `${where} is gone`);
  if (Array.isArray(recorded)) assertContains(got.length, recorded.length, `${where}.length`);
  for (const [key, part] of Object.entries(recorded)) assertContains(got[key], part, `${where}.${key}`);
}

/** Time may have added events since. */
function assertStartsWith(got, recorded, where) {
  assertContains(got.slice(0, recorded.length), recorded, where);
}

async function assertAnswers({ reader, answers }) {
  for (const { request, status, body } of answers) {
    if (body) assertContains(await reader.read(request), body, JSON.stringify(request));
    else assertContains((await reader.ask(request)).status, status, JSON.stringify(request));
  }
}

test("a store of each kind is recorded", () => {
  for (const kind of ["sqlite", "redis"]) assert.ok(archives.some((name) => name.endsWith(`-${kind}.tar.gz`)));
});

for (const archive of archives) {
  test(`${archive} opens whole`, patience, async (t) => {
    const store = await open(t, archive);
    const { hub, reader, histories, files, writes } = store;

    await t.test("keys, snapshots, lists and a receipt give what they gave", () => assertAnswers(store));

    await t.test("each history is all there, and its cursors resume", async () => {
      for (const { view, events } of histories) {
        assertStartsWith(await reader.history(view), events, JSON.stringify(view));
        const [{ cursor }, ...later] = events;
        assertStartsWith(await reader.resume(view, cursor), later, `${JSON.stringify(view)} after ${cursor}`);
      }
    });

    await t.test("files download", async () => {
      for (const file of files) assert.equal(await reader.download(file), file.sha256);
    });

    await t.test("each venue takes a write, which follows its old events after a restart", async () => {
      for (const { request } of writes) await reader.read(request);
      await hub.stop();
      await hub.start();
      reader.url = hub.url;
      for (const { view } of writes) {
        const { events } = histories.find((each) => JSON.stringify(each.view) === JSON.stringify(view));
        const frames = await reader.resume(view, events.at(-1).cursor);
        assert.ok(frames.every(({ type }) => type === "event"));
        assert.match(JSON.stringify(frames), /anew/);
      }
    });
  });
}

/** A trimmed channel keeps its own, since its first events are gone. */
function dropCheckpoints(redis) {
  const keys = redisCli(redis, "KEYS", "*:checkpoint").filter((key) => !key.includes("channel:trimmed"));
  const venues = new Set(keys.map((key) => key.match(/{(\w+)/)[1]));
  for (const venue of ["channel", "bar", "sea", "poetry", "workspace"]) assert.ok(venues.has(venue), venue);
  redisCli(redis, "DEL", ...keys);
}

// A hub reads an event that no stream shows only if it comes after the checkpoint, as any event may in someone's store.
// Both stores hold events in the same form, so one kind is enough.
for (const archive of archives.filter((name) => name.includes("-redis."))) {
  test(`the events of ${archive} alone lead to what its checkpoints hold`, patience, async (t) => {
    await assertAnswers(await open(t, archive, dropCheckpoints));
  });
}
