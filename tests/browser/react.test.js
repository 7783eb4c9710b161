// The client's store in React's development build: rendered on a server, hydrated, and run in StrictMode.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import * as React from "react";
import { renderToString } from "react-dom/server";

import { Tidewire } from "../../web/client/src/index.js";
import { ADMIN, patience, startHub } from "../node/hub.js";
import { browser, eventually } from "./harness.js";

/** Each after those that it requires. */
const MODULES = {
  react: "react/cjs/react.development.js",
  scheduler: "scheduler/cjs/scheduler.development.js",
  "react-dom": "react-dom/cjs/react-dom.development.js",
  "react-dom/client": "react-dom/cjs/react-dom-client.development.js",
};

/** React comes only as CommonJS. This makes one script of it, which leaves its modules in `window.modules`. */
async function bundle() {
  let script = 'window.modules = {}; const process = { env: {} }, require = (name) => window.modules[name];';
  for (const [name, path] of Object.entries(MODULES)) {
    const source = await readFile(new URL(`../../node_modules/${path}`, import.meta.url), "utf8");
    script += `((exports) => {${source}\n})(window.modules["${name}"] = {});`;
  }
  return script;
}

/** It also runs in the page, so it uses nothing but its arguments. */
function makeApp({ createElement, StrictMode, useSyncExternalStore }, hub) {
  function Answer() {
    const { subscribe, getSnapshot, getServerSnapshot } = hub.watch("run/1");
    const { ready, entries } = useSyncExternalStore(subscribe, getSnapshot, getServerSnapshot);
    const { text, status } = entries.get("answer") ?? { text: "", status: "waiting" };
    return createElement("p", null, ready ? `${status}: ${text}` : "loading");
  }
  const answers = (length) => Array.from({ length }, (_, key) => createElement(Answer, { key }));
  return (count) => createElement(StrictMode, null, answers(count));
}

test("twenty components show a streamed answer through one subscription", patience, async (t) => {
  const { url } = await startHub(t);
  const backend = new Tidewire(url, { token: ADMIN });
  t.after(() => backend.close());
  const html = renderToString(makeApp(React, backend)(10));
  assert.deepEqual([html, backend.status.state], ["<p>loading</p>".repeat(10), "idle"]);

  const [page, problems, sent] = [await (await browser()).newPage(), [], []];
  await page.goto(`${url}/llms.txt`);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.location().url.endsWith("favicon.ico")) problems.push(message.text());
  });
  page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => sent.push(JSON.parse(payload).type)));
  await page.evaluate(`${await bundle()}; window.makeApp = ${makeApp}; 0`);
  await page.evaluate(
    async ([rendered, token]) => {
      window.hub = new (await import("/client.js")).Tidewire(undefined, { token });
      window.app = window.makeApp(window.modules.react, window.hub);
      document.body.innerHTML = `<main>${rendered}</main>`;
      window.root = window.modules["react-dom/client"].hydrateRoot(document.querySelector("main"), window.app(10));
    },
    [html, ADMIN],
  );
  const allShow = (count, text) =>
    eventually(async () => assert.deepEqual(await page.locator("p").allTextContents(), Array(count).fill(text)));

  await allShow(10, "waiting: ");
  await backend.streamText("run/1", { key: "answer" }, async ({ append }) => {
    await append("High ");
    await allShow(10, "streaming: High ");
    await page.evaluate(() => window.root.render(window.app(20)));
    await allShow(20, "streaming: High ");
    await append("tide");
  });
  await allShow(20, "done: High tide");
  assert.deepEqual(sent.filter((type) => type !== "ping"), ["auth", "subscribe"]);

  await page.evaluate(() => window.root.unmount());
  await eventually(async () => assert.equal(await page.evaluate(() => window.hub.status.state), "idle"));
  assert.deepEqual(problems, []);
});
