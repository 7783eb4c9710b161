import assert from "node:assert/strict";
import { test } from "node:test";

import { barGuest, gateway, poet } from "./guests.js";
import { eventually, shows, startSite } from "./harness.js";

const SECRET = "sk-live-4f9a1c77";

const pages = {
  "/bar": ["bar", async (site) => (await barGuest(site, "Ann", "table_1")).say],
  "/aquarium": ["sea", async (site) => (await gateway(site, "eel")).say],
  "/poetry": ["poetry:main", async (site) => poet(site, "", "Ann")],
};

for (const [path, [stream, join]] of Object.entries(pages)) {
  test(`${path} drops redacted text from an open page, and goes on`, async (t) => {
    const site = await startSite(t, ["--open-poetry"]);
    const page = await site.open(path);
    const say = await join(site);
    await say(`my key is ${SECRET}`);
    await shows(page, SECRET);

    const { events } = await site.call("GET", `/history?stream=${stream}`);
    const { cursor } = events.findLast((event) => JSON.stringify(event).includes(SECRET));
    await site.call("POST", "/api/v1/ops/redactions", { stream, events: [cursor] });
    await eventually(async () => assert.ok(!(await page.content()).includes(SECRET)));
    await say("the next line");
    await shows(page, "the next line");
  });
}
