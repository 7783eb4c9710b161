// Chromium's own EventSource and WebSocket, and the npm package that needs a browser, as clients.

import { fileURLToPath } from "node:url";

import { browser } from "./harness.js";

const PACKAGE = new URL("../../node_modules/@microsoft/fetch-event-source/lib/esm/", import.meta.url);

/** A page of the origin of `url`, with no policy, in which `hear(text)` and `fail(why)` reach the test. */
async function pageBeside(t, url, hear) {
  const page = await (await browser()).newPage();
  t.after(() => page.close());
  await page.exposeFunction("hear", hear);
  await page.exposeFunction("fail", (why) => hear(new Error(why)));
  await page.goto(new URL("/llms.txt", url.replace(/^ws/, "http")).href);
  return page;
}

export const readers = {
  async "Chromium's EventSource"(t, url, hear) {
    const page = await pageBeside(t, url, hear);
    await page.evaluate((from) => {
      const source = new EventSource(from);
      source.addEventListener("message", ({ data }) => window.hear(data));
      source.addEventListener("error", () => source.readyState === source.CLOSED && window.fail("it gave up"));
    }, url);
  },

  async "@microsoft/fetch-event-source"(t, url, hear) {
    const page = await pageBeside(t, url, hear);
    // Its modules import each other without an extension, as for a bundler.
    await page.route("**/package/*", (route) =>
      route.fulfill({ path: fileURLToPath(new URL(`${route.request().url().split("/").pop()}.js`, PACKAGE)) }),
    );
    await page.evaluate(async (from) => {
      const { fetchEventSource } = await import("/package/index");
      fetchEventSource(from, {
        onmessage: ({ data }) => window.hear(data),
        onclose() {
          throw new Error("throwing here is how it is told to reconnect");
        },
      }).catch((error) => window.fail(error.message));
    }, url);
  },
};

export const sockets = {
  async "Chromium's WebSocket"(t, url, subprotocols, hear) {
    const page = await pageBeside(t, url, hear);
    const socket = await page.evaluateHandle(
      (given) => {
        const opened = new WebSocket(...given);
        opened.addEventListener("open", () => window.hear(opened.protocol));
        opened.addEventListener("message", ({ data }) => window.hear(data));
        opened.addEventListener("close", ({ code }) => window.fail(`it closed with ${code}`));
        return opened;
      },
      [url, subprotocols],
    );
    return (text) => socket.evaluate((opened, message) => opened.send(message), text);
  },
};
