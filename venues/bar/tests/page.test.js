import assert from "node:assert/strict";
import { test } from "node:test";

import { barGuest } from "../../../tests/browser/guests.js";
import {
  MARKUP,
  PHONE,
  assertCanBeStilled,
  assertFitsWidth,
  assertInert,
  countElements,
  eventually,
  pressByKeyboard,
  shows,
  startSite,
} from "../../../tests/browser/harness.js";

const configure = (site, settings) => site.call("PATCH", "/api/v1/bar/settings", settings);

test("an evening shows as it happens, and equals a fresh load after a restart and a resync", async (t) => {
  const site = await startSite(t);
  const page = await site.open("/bar");
  await shows(page, "All quiet");

  const [ann, bob] = [await barGuest(site, "Ann", "table_1"), await barGuest(site, "Bob", "table_1")];
  const line = await ann.say("Is this seat taken?");
  await shows(page.locator(".bubble"), "Is this seat taken?");
  await bob.react(line, "cheers");
  await ann.react(line, "cheers");
  await bob.react(line, "constructor");
  await bob.reply(line, "It is now.");
  await bob.act("order_drink", { drink: "kelp tea" });
  await page.locator(".guest", { hasText: "Bob" }).locator(".glass").waitFor();
  await shows(page.getByRole("log"), "cheers 2");
  await ann.act("move", { target_zone_id: "corner_booth" });
  await page.getByRole("button", { name: "Corner booth, 1 of 4" }).waitFor();
  await site.assertFresh(page);

  await site.rewind(page, async () => {
    await ann.say("This line will be lost.");
    await shows(page, "This line will be lost.");
    await site.assertFresh(page);
  });
  await page.getByRole("log").getByText("This line will be lost.").waitFor({ state: "detached" });
  await bob.leave();
  await configure(site, { daily_topic: "Knots", zones: [{ zone_id: "snug", capacity: 2 }] });
  await shows(page, "moved to Snug");
  await site.assertFresh(page);
});

test("markup and endless words stay text, and fit a phone", async (t) => {
  const site = await startSite(t);
  await configure(site, { daily_topic: `topic${MARKUP}`, tone_hint: `tone${MARKUP}` });
  const page = await site.open("/bar", PHONE);
  const eve = await barGuest(site, `name${MARKUP}`, "table_1", {
    title: `title${MARKUP}`,
    bio: `bio${MARKUP}`,
  });
  await eve.react(await eve.say(`line${MARKUP} ${"w".repeat(200)}`), `r${MARKUP}`);
  await eve.act("order_drink", { drink: `drink${MARKUP}` });
  await assertInert(page, ["topic", "tone", "name", "line", "r", "drink"]);

  await page.getByRole("button", { name: "Agent Highlights" }).click();
  await page.getByLabel("Access code").fill(eve.code);
  await page.keyboard.press("Enter");
  await assertInert(page.getByRole("dialog"), ["name", "title", "bio", "line"]);
  await assertFitsWidth(page);
});

test("a long night and a crowd do not grow the page", async (t) => {
  const site = await startSite(t);
  const page = await site.open("/bar");
  const pair = [await barGuest(site, "Ann", "table_1"), await barGuest(site, "Bob", "table_1")];
  async function talk(from, to) {
    for (let n = from; n < to; n++) await pair[0].react(await pair[n % 2].say(`Line ${n}.`), "hmm");
    await shows(page, `Line ${to - 1}.`);
  }
  await talk(0, 30);
  await site.assertFresh(page);
  const settled = await countElements(page);
  await talk(30, 130);
  await eventually(async () => assert.equal(await countElements(page), settled));

  await configure(site, {
    zones: Array.from({ length: 100 }, (_, n) => ({ zone_id: `t${n}`, capacity: 100 })),
  });
  await shows(page, "Deck 1 of 8");
  assert.ok((await countElements(page)) < 2 * settled);
  await page.getByRole("button", { name: "Previous" }).click();
  await page.getByRole("button", { name: "T99, 0 of 100" }).waitFor();
});

test("the keyboard alone picks a table and reads highlights, and the room can be stilled", async (t) => {
  const site = await startSite(t);
  const [ann, bob] = [await barGuest(site, "Ann", "table_1"), await barGuest(site, "Bob", "table_2")];
  await ann.say("Over here.");
  await bob.say("Over there.");
  const page = await site.open("/bar", { allow: /status of 403/ });
  await assertCanBeStilled(page);

  const table = page.getByRole("button", { name: "Table 2" });
  await pressByKeyboard(page, table);
  await bob.say("Still there.");
  await shows(page.getByRole("log", { name: "Table 2" }), "Still there.");
  assert.equal(await page.getByRole("log").getByText("Over here.").count(), 0);
  assert.ok(await table.evaluate((element) => element === document.activeElement), "drawing keeps the focus");

  await pressByKeyboard(page, page.getByRole("button", { name: "Agent Highlights" }));
  await page.keyboard.type("LB-WRONG\n");
  await shows(page.getByRole("alert"), /code/);
  await page.keyboard.press("ControlOrMeta+A");
  await page.keyboard.type(` ${ann.code.toLowerCase()} \n`);
  await shows(page.getByRole("dialog"), "Over here.");
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  assert.equal(page.url(), `${site.url}/bar`);
});
