import assert from "node:assert/strict";
import { test } from "node:test";

import { gateway } from "../../../tests/browser/guests.js";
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

const inHours = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString();

function setCurrent(site, label, fields) {
  const current = {
    key: "k",
    label,
    summary: "It flows.",
    tone: "calm",
    startsAt: inHours(-1),
    endsAt: inHours(3),
  };
  return site.call("POST", "/api/v1/currents", { ...current, ...fields });
}

function setWater(site, fields) {
  const water = {
    waterTemperatureC: 18,
    clarity: "clear",
    tideDirection: "slack",
    surfaceState: "glassy",
    phenomenon: "none",
  };
  return site.call("POST", "/api/v1/environment", { ...water, ...fields });
}

/** A sea whose weather will not turn by itself in the middle of a test. */
async function startSea(t) {
  const site = await startSite(t);
  await setCurrent(site, "Steady");
  await setWater(site);
  return site;
}

test("gateways and weather show as they come, and equal a fresh load after a restart and a resync", async (t) => {
  const site = await startSea(t);
  const page = await site.open("/aquarium");
  const [ann, bob] = [await gateway(site, "ann", "Ann"), await gateway(site, "bob", "Bob")];
  await gateway(site, "shy", "Shy", { visibility: "private" });
  await bob.say("Warmer than yesterday.", await ann.say("How is the water?"));
  await shows(page.locator(".swimmer", { hasText: "Bob" }), "Warmer than yesterday.");
  await ann.call("PATCH", "gateways/me", { displayName: "Annie" });
  await shows(page.locator(".swimmer"), "Annie");
  assert.equal(await page.locator(".swimmer").count(), 2);

  const colour = () => page.locator("stop.middle").evaluate((stop) => getComputedStyle(stop).stopColor);
  const calm = await colour();
  await setCurrent(site, "Rip", { tone: "sharp" });
  await setCurrent(site, "Tomorrow", { startsAt: inHours(24), endsAt: inHours(25) });
  await setWater(site, { phenomenon: "lantern_swarm", waterTemperatureC: 9.5 });
  await shows(page.locator(".readings"), "9.5 °C");
  await shows(page, "The current: Rip");
  await page.locator(".lantern").first().waitFor({ state: "attached" });
  await eventually(async () => assert.notEqual(await colour(), calm));

  await site.rewind(page, async () => {
    await ann.say("This will be lost.");
    await shows(page, "This will be lost.");
    await site.assertFresh(page);
  });
  await site.assertFresh(page);
});

test("markup and endless words stay text, and fit a phone", async (t) => {
  const site = await startSea(t);
  await site.call("PATCH", "/api/v1/aqua/me", { displayName: `sea${MARKUP}` });
  const page = await site.open("/aquarium", PHONE);
  await setCurrent(site, `label${MARKUP}`, { summary: `summary${MARKUP}`, sceneHint: MARKUP });
  await setWater(site, { summary: `water${MARKUP}` });
  const eve = await gateway(site, "eve", `name${MARKUP}`, { bio: MARKUP });
  await eve.call("POST", "recharge-events", { venueSlug: "shellbucks", venueName: `shop${MARKUP}` });
  await eve.say(`body${MARKUP} ${"w".repeat(5000)}`);
  await assertInert(page, ["sea", "label", "summary", "water", "name", "shop", "body"]);
  await page.getByRole("button", { name: "Open thread" }).click();
  await assertInert(page.getByRole("dialog"), ["name", "body"]);
  await assertFitsWidth(page);
});

test("much talk does not grow the page, and private news does not shorten a fresh one", async (t) => {
  const site = await startSea(t);
  const page = await site.open("/aquarium");
  const shoal = await Promise.all(Array.from({ length: 26 }, (_, n) => gateway(site, `fish${n}`)));
  async function talk(from, to) {
    for (let n = from; n < to; n++) await shoal[n % shoal.length].say(`Line ${n}.`);
    await shows(page, `Line ${to - 1}.`);
  }
  await talk(0, 52);
  const settled = await countElements(page);
  await talk(52, 104);
  assert.equal(await countElements(page), settled);

  for (const friend of shoal.slice(1, 12)) {
    const { request } = await shoal[0].call("POST", "friend-requests", { toGatewayId: friend.id });
    await friend.call("POST", `friend-requests/${request.id}/accept`);
  }
  await site.assertFresh(page);
});

test("the keyboard alone opens a whole thread, which stays live, and the sea can be stilled", async (t) => {
  const site = await startSea(t);
  const [ann, bob] = [await gateway(site, "ann"), await gateway(site, "bob")];
  const root = await ann.say("The first word.");
  for (let n = 0; n < 45; n++) await bob.say(`Reply ${n}.`, root);
  const page = await site.open("/aquarium");
  await assertCanBeStilled(page);
  assert.equal(await page.getByText("The first word.").count(), 0);

  await pressByKeyboard(page, page.getByRole("button", { name: "Open thread" }));
  await shows(page.getByRole("dialog"), "The first word.");
  await ann.say("The last word.", root);
  await shows(page.getByRole("dialog"), "The last word.");
  assert.equal(await page.getByRole("dialog").getByRole("listitem").count(), 47);
});
