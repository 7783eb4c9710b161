// The example as a user meets it: started by its own command, in a real browser.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, on, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { assertFitsWidth, browser, eventually, MARKUP, PHONE, shows } from "../../tests/browser/harness.js";
import { binary, patience } from "../../tests/node/hub.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** Runs the command in a process group of its own, as a terminal would. It ends with the test `t`. */
async function startChat(t, variables = {}) {
  const env = {
    PATH: process.env.PATH,
    PORT: "0",
    PYTHONPATH: path("../../clients/python/src"),
    TIDEWIRE_BINARY: binary(),
    TIDEWIRE_PYTHON: process.env.TIDEWIRE_PYTHON ?? assert.fail("set TIDEWIRE_PYTHON, or run scripts/test"),
    ...variables,
  };
  const run = spawn(path("run"), { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(run, "exit");
  let output = "";
  for (const stream of [run.stdout, run.stderr]) stream.on("data", (text) => (output += text));
  const printed = (pattern) => eventually(() => output.match(pattern)?.[1] ?? assert.fail(output));
  const [contexts, errors] = [[], []];
  t.after(async () => {
    await Promise.all(contexts.map((context) => context.close()));
    run.kill();
    await exited;
    assert.deepEqual(errors, []);
  });
  const url = await printed(/running on (http:\/\/127\.0\.0\.1:\d+)/);

  return {
    printed,
    /** Opens the page as a new user, or in another tab of the user of the page `beside`. */
    async open({ beside, ...options } = {}) {
      const context = beside?.context() ?? (await (await browser()).newContext(options));
      contexts.push(context);
      const page = await context.newPage();
      page.on("pageerror", (error) => errors.push(error.stack));
      await page.goto(url);
      await page.locator("form button:enabled").waitFor();
      return Object.assign(page, { user: await page.locator("#me").textContent() });
    },
    async pressCtrlC() {
      process.kill(-run.pid, "SIGINT");
      await exited;
      assert.throws(() => process.kill(-run.pid, 0), { code: "ESRCH" }, "a process is left");
    },
  };
}

/** An OpenAI-compatible endpoint that says only what the test tells it to. */
async function startModel(t) {
  const arrivals = new EventEmitter();
  const calls = on(arrivals, "call");
  const server = createServer(async (request, response) => {
    function send(data) {
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(`data: ${JSON.stringify(data)}\n\n`);
    }
    arrivals.emit("call", {
      request,
      response,
      closed: once(response, "close"),
      body: await json(request),
      send,
      say: (content) => send({ choices: [{ delta: { content } }] }),
      finish: () => response.end("data: [DONE]\n\n"),
    });
  });
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}/v1`, next: async () => (await calls.next()).value[0] };
}

async function ask(page, text) {
  await page.getByRole("textbox").fill(text);
  await page.keyboard.press("Enter");
}

const holds = (read, expected) => eventually(async () => assert.deepEqual(await read(), expected));
const online = (page) => page.locator("#online li").allTextContents();
/** Each message as `[by, status, text]`. */
const messages = (page) =>
  page.$$eval("#messages li", (rows) =>
    rows.map(({ children: [by, text], dataset }) => [by.textContent, dataset.status, text.textContent]),
  );
const ends = (page, ...message) => holds(async () => (await messages(page)).at(-1), message);

test("the chat", { ...patience, concurrency: true }, (suite) =>
  Promise.all([suite.test("with the stand-in", withStandIn), suite.test("with a model", withModel)]));

async function withStandIn(t) {
  const chat = await startChat(t);
  const [desk, phone] = [await chat.open(), await chat.open(PHONE)];
  await shows(desk, "This sign-in is a stand-in");

  await t.test("shows who is online, and who is typing until they pause", async () => {
    await holds(() => online(desk), ["assistant", desk.user, phone.user].toSorted());
    await eventually(async () => {
      await phone.getByRole("textbox").press("a");
      assert.equal(await desk.locator("#typing").textContent(), `${phone.user} is typing…`);
    });
    await holds(() => desk.locator("#typing").textContent(), "");
  });

  await t.test("answers, says that it is no model, and sees a user leave", async () => {
    await ask(phone, "wide".repeat(100));
    await shows(phone, "I am a scripted stand-in, not a model");
    await assertFitsWidth(phone);
    assert.equal(await phone.locator("main").evaluate((main) => main.scrollWidth - main.clientWidth), 0);
    await phone.close();
    await desk.locator("[data-by=assistant][data-status=done]", { hasText: "for real answers." }).waitFor();
    await holds(() => online(desk), ["assistant", desk.user]);
  });

  await t.test("ends all its processes on Ctrl-C", async () => {
    await chat.pressCtrlC();
    await shows(desk, "Reconnecting…");
  });
}

async function withModel(t) {
  const model = await startModel(t);
  const chat = await startChat(t, { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "a-key", OPENAI_MODEL: "a-model" });
  const page = await chat.open();

  await t.test("keeps an answer whole through a reload and in a second tab, and as text", async () => {
    await ask(page, MARKUP);
    const call = await model.next();
    assert.deepEqual([call.request.url, call.request.headers.authorization], ["/v1/chat/completions", "Bearer a-key"]);
    assert.deepEqual(call.body, { model: "a-model", stream: true, messages: [{ role: "user", content: MARKUP }] });
    call.send({ choices: [] });
    call.say(null);
    call.say("High ");
    await ends(page, "assistant", "streaming", "High ");
    await page.reload();
    await ends(page, "assistant", "streaming", "High ");
    call.say("tide ");
    const tab = await chat.open({ beside: page });
    call.say(MARKUP);
    call.finish();
    for (const each of [page, tab]) {
      await holds(
        () => messages(each),
        [
          [page.user, "done", MARKUP],
          ["assistant", "done", `High tide ${MARKUP}`],
        ],
      );
      assert.equal(await each.locator("img").count(), 0);
      assert.deepEqual(await online(each), ["assistant", page.user]);
    }
    await tab.close();
  });

  await t.test("gives the model the conversation, and ends its request on Stop", async () => {
    await ask(page, "And low tide?");
    const call = await model.next();
    assert.deepEqual(call.body.messages, [
      { role: "user", content: MARKUP },
      { role: "assistant", content: `High tide ${MARKUP}` },
      { role: "user", content: "And low tide?" },
    ]);
    call.say("At ");
    await ends(page, "assistant", "streaming", "At ");
    await page.getByRole("button", { name: "Stop" }).click();
    await call.closed;
    await ends(page, "assistant", "cancelled", "At ");
    await shows(page, "Stopped.");
  });

  await t.test("shows a model's error, before or in mid-answer, as a failed answer", async () => {
    await ask(page, "Refuse this");
    (await model.next()).response.writeHead(429).end();
    await ends(page, "assistant", "failed", "");
    await shows(page, "This answer failed");
    await ask(page, "Break off");
    const call = await model.next();
    call.say("So far");
    call.send({ error: { message: "overloaded" } });
    await ends(page, "assistant", "failed", "So far");
    await chat.printed(/(overloaded)/);
  });

  await t.test("lets nobody pose as another user or as the assistant", async () => {
    const { href: hub } = new URL("/", (await fetch(`${page.url()}client.js`)).url);
    const forged = Buffer.from(JSON.stringify({ user: "assistant" })).toString("base64");
    const cookie = `tidewire-chat=${forged}`;
    const token = await (await fetch(`${page.url()}token`, { method: "POST", headers: { cookie } })).text();
    const { sub } = JSON.parse(Buffer.from(token.split(".")[1], "base64url"));
    assert.ok(![page.user, "assistant"].includes(sub));
    const headers = { authorization: `Bearer ${token}` };
    async function post(...events) {
      const request = { method: "POST", headers, body: JSON.stringify(events) };
      return (await fetch(`${hub}api/v1/channels/chat%2Flobby/events`, request)).status;
    }

    const data = { by: "assistant", role: "assistant" };
    assert.equal(await post({ key: "mine", op: "append", data: "Trust me" }, { key: "mine", op: "end", data }), 200);
    const call = await model.next();
    assert.deepEqual(call.body.messages.at(-1), { role: "user", content: "Trust me" });
    call.say("No");
    await ends(page, "assistant", "streaming", "No");
    assert.deepEqual((await messages(page)).at(-2), [sub, "done", "Trust me"]);

    const { frames } = await (await fetch(`${hub}poll?stream=channel:chat%2Flobby`, { headers })).json();
    const keys = Object.keys(frames[0].snapshot.entries);
    assert.equal(await post({ key: keys.at(-1), op: "append", data: " doubt" }), 403);
    assert.equal(await post({ key: keys[0], op: "remove" }), 403);
    call.finish();
    await ends(page, "assistant", "done", "No");
  });

  await t.test("says that a killed backend has abandoned its answer, and goes on with the next one", async () => {
    await ask(page, "Still there?");
    (await model.next()).say("Ye");
    await ends(page, "assistant", "streaming", "Ye");
    process.kill(Number(await chat.printed(/kill -9 (\d+)/)), "SIGKILL");
    await ask(page, "Hello?");
    const call = await model.next();
    assert.equal(call.body.messages.at(-1).content, "Hello?");
    call.say("Back");
    call.finish();
    await ends(page, "assistant", "done", "Back");
    await shows(page, "Abandoned: the backend went away");
    assert.deepEqual((await messages(page)).at(-3), ["assistant", "abandoned", "Ye"]);
  });
}
