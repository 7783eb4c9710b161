import assert from "node:assert/strict";
import { test } from "node:test";

import { barGuest, gateway, poet } from "./guests.js";
import { eventually, shows, startSite } from "./harness.js";

const SECRET = "hunter2";
/** What goes with a snapshot is read again with the new one. */
const REREAD = /repeated request: .*\/(poems|history)/;

test("text that the operator redacts leaves every open page, which stays live", async (t) => {
  const site = await startSite(t, ["--open-poetry"]);
  const [ann, bob] = [await barGuest(site, "Ann"), await gateway(site, "bob")];
  const speakers = { bar: ann.say, sea: bob.say, "poetry:main": poet(site, "", "Cy") };
  const home = await site.open("/", { allow: REREAD });

  for (const [stream, path] of Object.entries({ bar: "/bar", sea: "/aquarium", "poetry:main": "/poetry" })) {
    const page = await site.open(path, { allow: REREAD });
    await speakers[stream](`The password is ${SECRET}`);
    for (const each of [page, home]) await shows(each, SECRET);

    const [said] = (await site.call("GET", `/history?stream=${stream}&limit=1`)).events;
    await site.call("POST", "/api/v1/ops/redactions", { stream, events: [said.cursor], scrub: false });
    for (const each of [page, home])
      await eventually(async () => assert.ok(!(await each.content()).includes(SECRET)));
    await speakers[stream]("Forget that.");
    await shows(page, "Forget that.");
  }
});

test("highlights that were read before a redaction do not stay open", async (t) => {
  const site = await startSite(t);
  const [page, ann] = [await site.open("/bar"), await barGuest(site, "Ann")];
  const { message_id } = await ann.say(SECRET);
  await page.getByRole("button", { name: "Agent Highlights" }).click();
  await page.getByLabel("Access code").fill(ann.code);
  await page.keyboard.press("Enter");
  await shows(page.getByRole("dialog"), SECRET);

  await site.call("POST", "/api/v1/ops/redactions", { stream: "bar", events: [message_id], scrub: false });
  await eventually(async () => assert.ok(!(await page.content()).includes(SECRET)));
});
