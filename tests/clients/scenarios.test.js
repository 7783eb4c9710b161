// What every client must do alike. Each is installed from its package, and is driven as driver.js describes.

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { isDeepStrictEqual } from "node:util";

import { patience, startHub } from "../node/hub.js";
import { backendOf } from "./backend.js";
import { startDriver } from "./driver.js";
import { startNetwork } from "./network.js";

/** Each has a folder here, whose `install.js` installs it in an empty directory and gives its driver's command. */
const CLIENTS = ["python", "javascript", "rust"];

const [RUN, SHORT, KEY] = ["run/zoë/7", "short", "answer"];
const FLAGS = [
  ["--jwt-secret", "a-secret-of-32-bytes-or-more-for-the-tests"],
  ["--events-per-second", "100"],
  ["--channels", '{ match = "run/*", presence = true }'],
  ["--channels", '{ match = "short", retain_events = 5 }'],
].flat();
const ADA = { sub: "ada", subscribe: ["*"], publish: ["*"] };

const [SNAPSHOT, CAUGHT_UP, TRIMMED, DONE] = ["snapshot", "caught_up", "trimmed", "done"].map((type) => ({ type }));
const event = (data) => ({ type: "event", data });
const failure = (code) => ({ type: "error", code });
const range = (length) => Array.from({ length }, (_, n) => n);
const events = (values) => values.map((data) => ({ data }));

async function expectReports(next, ...reports) {
  for (const report of reports) assert.deepEqual(await next(), report);
}

async function expectEntry(backend, text, status) {
  const entry = await backend.entry(RUN, KEY);
  assert.deepEqual([entry.text, entry.status], [text, status]);
}

/** Starts an answer, and returns once its first words are stored. */
async function startAnswer(client, backend, lease) {
  const outcome = client.stream(RUN, KEY, lease);
  client.model("High ", "tide ");
  await backend.untilText(RUN, KEY, "High tide ");
  return { outcome };
}

/** Keeps the model talking until the writer gives up. */
async function talkUntil(outcome, client) {
  const talking = setInterval(() => client.model("more "), 20).unref();
  return outcome.finally(() => clearInterval(talking));
}

const scenarios = {
  async "a follower gets each event once and in order through a kill -9"({ hub, network, backend, connect }) {
    const next = (await connect()).follow(RUN);
    await expectReports(next, SNAPSHOT, CAUGHT_UP);
    await backend.write(RUN, ...events([1, 2]));
    await expectReports(next, event(1), event(2));
    await hub.stop("SIGKILL");
    await network.downDuring(async () => {
      await hub.start();
      await backend.write(RUN, ...events([3, 4]));
    });
    await expectReports(next, event(3), event(4));
    await backend.write(RUN, { data: 5 });
    await expectReports(next, event(5));
  },

  async "a follower with a cursor is caught up after the replay"({ backend, connect }) {
    const { cursor } = await backend.write(RUN, { data: 1 });
    await backend.write(RUN, ...events([2, 3]));
    await expectReports((await connect()).follow(RUN, cursor), event(2), event(3), CAUGHT_UP);
  },

  async "a follower whose events are gone gets a resync, and goes on"({ network, backend, connect }) {
    await backend.write(SHORT, { data: "first" });
    const next = (await connect()).follow(SHORT);
    await expectReports(next, SNAPSHOT, CAUGHT_UP);
    await network.downDuring(() => overflow(backend));
    await expectReports(next, { ...SNAPSHOT, reason: "cursor_expired" });
    await backend.write(SHORT, { data: "next" });
    await expectReports(next, event("next"));
    await backend.delete(SHORT);
    await expectReports(next, { ...SNAPSHOT, reason: "deleted" });
  },

  async "a follower from the start is told that the start is trimmed"({ backend, connect }) {
    await overflow(backend);
    const kept = await backend.stored(SHORT);
    await expectReports((await connect()).follow(SHORT, "start"), TRIMMED, ...kept.map(event), CAUGHT_UP);
  },

  async "the folded view equals the hub's snapshot"({ network, backend, connect }) {
    await backend.write(RUN, { key: "early", op: "append", data: "before " }, { key: "gone", data: 1 });
    const client = await connect();
    const next = client.watch(RUN, { name: "Ada" });
    async function expectAgreement() {
      const { entries = {}, presence = {}, closed = false } = await backend.snapshot(RUN);
      while (!isDeepStrictEqual(await next(), { type: "state", entries, presence, closed }));
    }
    await backend.until(async () => (await backend.snapshot(RUN)).presence?.ada);
    await expectAgreement();

    (await connect({ ...ADA, sub: "bo" })).watch(RUN, { name: "Bo" });
    await backend.until(async () => (await backend.snapshot(RUN)).presence.bo);
    await startAnswer(client, backend);
    await backend.write(
      RUN,
      { key: "early", op: "append", data: "and after" },
      { key: "early", data: { tokens: 3 } },
      { key: "early", op: "end" },
      { key: "gone", op: "remove" },
      { key: "tool", data: "running" },
      { key: "tool", op: "end", status: "failed", data: "no such file" },
      { key: KEY, op: "end", status: "cancelled" },
    );
    await expectAgreement();

    await network.downDuring(() => backend.close(RUN));
    await expectAgreement();
  },

  async "following and writing outlast a token"({ backend, connect }) {
    const client = await connect({ ...ADA, ttl_seconds: 3 }, ADA);
    const next = client.follow(RUN);
    await expectReports(next, SNAPSHOT, CAUGHT_UP);
    await backend.untilExpired(client.tokens[0]);
    assert.deepEqual(await client.publish(RUN, "later"), DONE);
    await expectReports(next, event("later"));
  },

  async "a token that has expired unused is replaced"({ backend, connect }) {
    const clients = await Promise.all(range(2).map(() => connect({ ...ADA, ttl_seconds: 1 }, ADA)));
    for (const { tokens } of clients) await backend.untilExpired(tokens[0]);
    await expectReports(clients[0].follow(RUN), SNAPSHOT, CAUGHT_UP);
    assert.deepEqual(await clients[1].publish(RUN, 1), DONE);
  },

  async "a forbidden follower asks for a new token, which may have the right"({ connect }) {
    const client = await connect({ sub: "ada" }, ADA);
    await expectReports(client.follow(RUN), SNAPSHOT, CAUGHT_UP);
    assert.equal(client.tokensAsked(), 2);
  },

  async "a forbidden write asks for a new token, which may have the right"({ connect }) {
    const client = await connect({ sub: "ada" }, ADA);
    assert.deepEqual(await client.publish(RUN, 1), DONE);
    assert.equal(client.tokensAsked(), 2);
  },

  async "a follower that is still forbidden does not ask again"({ connect }) {
    const client = await connect({ sub: "ada" }, { sub: "ada", subscribe: ["other"] }, ADA);
    await expectReports(client.follow(RUN), failure("forbidden"));
    assert.equal(client.tokensAsked(), 2);
  },

  async "being signed out ends a stream and fails a write"({ connect }) {
    const client = await connect({ ...ADA, ttl_seconds: 3 }, null);
    const next = client.follow(RUN);
    let report;
    do report = await next();
    while (report.type !== "error");
    assert.deepEqual(report, failure("signed_out"));
    assert.deepEqual(await client.publish(RUN, 1), failure("signed_out"));
  },

  async "a write whose answer is lost is stored once, also across a kill -9"({ hub, network, backend, connect }) {
    const client = await connect();
    const lost = network.loseAnswer();
    const outcome = client.publish(RUN, "once");
    await lost;
    await hub.stop("SIGKILL");
    await hub.start();
    assert.deepEqual(await outcome, DONE);
    assert.deepEqual(await backend.stored(RUN), ["once"]);
  },

  async "overlapping writes keep their order through a lost answer and a rate limit"({ network, backend, connect }) {
    const client = await connect();
    const lost = network.loseAnswer();
    const outcomes = await Promise.all(range(150).map((n) => client.publish(RUN, n)));
    await lost;
    for (const outcome of outcomes) assert.deepEqual(outcome, DONE);
    assert.deepEqual(await backend.stored(RUN), range(150));
  },

  async "an answer is whole through a lost answer and a kill -9"({ hub, network, backend, connect }) {
    const client = await connect();
    const { outcome } = await startAnswer(client, backend);
    const lost = network.loseAnswer();
    client.model("is ");
    await lost;
    await hub.stop("SIGKILL");
    client.model("at ", "six ");
    await hub.start();
    client.model("🌊", true);
    assert.deepEqual(await outcome, DONE);
    await expectEntry(backend, "High tide is at six 🌊", "done");
  },

  async "an answer keeps its lease while the model thinks"({ backend, connect }) {
    const client = await connect();
    const { outcome } = await startAnswer(client, backend, 2);
    await backend.write(RUN, { key: "longer lease", data: 1, lease_seconds: 3 });
    await backend.until(async () => !(await backend.entry(RUN, "longer lease")));
    client.model("at last", true);
    assert.deepEqual(await outcome, DONE);
    await expectEntry(backend, "High tide at last", "done");
  },

  async "Stop cancels the writer"({ backend, connect }) {
    const client = await connect();
    const { outcome } = await startAnswer(client, backend);
    await backend.write(RUN, { key: KEY, op: "end", status: "cancelled" });
    assert.deepEqual(await talkUntil(outcome, client), failure("cancelled"));
    await expectEntry(backend, "High tide ", "cancelled");
  },

  async "an answer whose model fails ends as failed, with all that it said"({ backend, connect }) {
    const client = await connect();
    const { outcome } = await startAnswer(client, backend);
    client.model("is", false);
    assert.deepEqual(await outcome, failure("model_failed"));
    await expectEntry(backend, "High tide is", "failed");
  },

  async "an answer does not bring a deleted channel back"({ backend, connect }) {
    const client = await connect();
    const { outcome } = await startAnswer(client, backend);
    await backend.delete(RUN);
    assert.match((await talkUntil(outcome, client)).code, /^(sequence_gap|stream_deleted)$/);
    assert.deepEqual(await backend.channels(), []);
  },
};

/** Writes to SHORT until its first events are no longer kept. */
async function overflow(backend) {
  await backend.write(SHORT, ...events(range(50)));
  await backend.until(async () => (await backend.stored(SHORT)).length <= 5);
}

async function setUp(t, command) {
  const hub = await startHub(t, FLAGS);
  const [network, backend] = [await startNetwork(t, hub), backendOf(t, hub)];

  /** Starts a client whose token function gives a token for each of `claims` in turn. Null is signed out. */
  async function connect(...claims) {
    const tokens = await Promise.all((claims.length ? claims : [ADA]).map((each) => each && backend.mint(each)));
    return { ...startDriver(t, command, network.url, tokens), tokens };
  }
  return { hub, network, backend, connect };
}

for (const name of CLIENTS) {
  describe(`the ${name} client`, { concurrency: 3 }, () => {
    let directory, command;
    before(async () => {
      directory = await mkdtemp(join(tmpdir(), `tidewire-${name}-`));
      const { install } = await import(`./${name}/install.js`);
      command = await install(directory);
    });
    after(() => rm(directory, { recursive: true }));

    for (const [claim, scenario] of Object.entries(scenarios)) {
      test(claim, patience, async (t) => scenario(await setUp(t, command)));
    }
  });
}
