import assert from "node:assert/strict";
import { test } from "node:test";

import { poet } from "../../../tests/browser/guests.js";
import {
  MARKUP,
  PHONE,
  assertCanBeStilled,
  assertFitsWidth,
  assertInert,
  countElements,
  pressByKeyboard,
  shows,
  startSite,
} from "../../../tests/browser/harness.js";

/** A table, the paths of its three URLs, and two poets. */
async function makeTable(site, name = "Period 3") {
  const table = await site.call("POST", "/api/v1/poetry/tables", { name });
  const [base, watch, teacher] = [table.base_url, table.watch_url, table.teacher_url].map(
    (url) => new URL(url).pathname,
  );
  const [ann, bob] = [poet(site, base, "Ann"), poet(site, base, "Bob")];
  async function draft(label) {
    for (const n of [1, 2, 3, 4]) await (n % 2 ? ann : bob)(`${label} line ${n}`);
  }
  async function finish(label) {
    await draft(label);
    await ann(`FINAL: ${label} one\ntwo\nthree\nfour`);
    await site.call("POST", `${teacher}/control/reset`);
  }
  return { id: table.id, base, watch, teacher, ann, bob, draft, finish };
}

test("a poem grows line by line, and equals a fresh load after a restart and a resync", async (t) => {
  const site = await startSite(t);
  const { watch, ann, bob, draft, finish } = await makeTable(site);
  const page = await site.open(watch);
  const sheet = page.getByRole("region", { name: "The poem" });
  await shows(sheet, "Waiting for line one");
  await finish("Old");
  await draft("New");
  await shows(sheet, "New line 4");
  await bob("feedback: Lose the third line.");
  await bob("A fifth line");
  await shows(page.getByRole("log"), /^Lose the third line\.$/);
  await shows(page.getByRole("log"), "out of turn");
  await shows(page, "Still to speak: Ann");

  await site.rewind(page, async () => {
    await ann("FINAL: New line 1\\nNew line 2\\nA better third\\nNew line 4");
    await shows(sheet, "A better third");
    assert.deepEqual(await sheet.locator("del").allTextContents(), ["New line 3"]);
    await shows(page, "No. 2");
    await site.assertFresh(page);
  });
  await shows(sheet, "Taking feedback");
  await site.assertFresh(page);
  assert.equal(await page.locator(".poem").count(), 1);
});

test("markup and endless words stay text, and fit a phone", async (t) => {
  const site = await startSite(t);
  const { base, teacher } = await makeTable(site, `table${MARKUP}`);
  const page = await site.open(teacher, PHONE);
  await site.call("POST", `${base}/agents/register`, { name: `name${MARKUP}`, profile: `profile${MARKUP}` });
  const eve = poet(site, base, `name${MARKUP}`);
  for (const text of [`line${MARKUP}`, "w".repeat(4000), "three", "four", `FEEDBACK: remark${MARKUP}`])
    await eve(text);
  await poet(site, base, "__proto__")(`FINAL: final${MARKUP}\n${"w".repeat(3000)}`);
  await assertInert(page, ["table", "name", "profile", "line", "remark", "final"]);
  await assertFitsWidth(page);
});

test("a long lesson does not grow the page, and every poem can still be read", async (t) => {
  const site = await startSite(t);
  const { watch, bob, draft, finish } = await makeTable(site);
  const page = await site.open(watch);
  async function lesson(from, to) {
    for (let n = from; n < to; n++) await finish(`Poem ${n}`);
    await draft("Last");
    for (let n = 0; n < 55 + to; n++) await bob(`FEEDBACK: Remark ${to}-${n}.`);
    await shows(page, `Remark ${to}-${54 + to}.`);
  }
  await lesson(0, 7);
  const settled = await countElements(page);
  await lesson(7, 13);
  assert.equal(await countElements(page), settled);

  await page.getByRole("button", { name: "Read them all" }).click();
  await page.getByRole("button", { name: "Older poems" }).click();
  await shows(page.getByRole("dialog"), "Poem 0 one");
});

test("only the teacher has controls, the keyboard works them, and new URLs end the old page", async (t) => {
  const site = await startSite(t);
  const { id, base, watch, teacher, ann } = await makeTable(site);
  await ann("A first line");
  const [watcher, page] = [await site.open(watch), await site.open(teacher)];
  await assertCanBeStilled(page);
  assert.deepEqual(await watcher.getByRole("button").allTextContents(), ["Full screen"]);

  await pressByKeyboard(page, page.getByRole("button", { name: "Stop" }));
  await shows(watcher, "The table is stopped");
  await page.locator("form:not([aria-busy])", { hasText: "Start" }).waitFor();
  await page.keyboard.press("Enter");
  await shows(watcher, "Waiting for line two");
  await pressByKeyboard(page, page.getByRole("button", { name: "Reset" }));
  await pressByKeyboard(page, page.getByRole("button", { name: "Clear the table" }));
  await shows(watcher, "Waiting for line one");
  await page.locator("dialog").waitFor({ state: "detached" });

  await pressByKeyboard(page, page.getByRole("button", { name: "Send an agent in" }));
  await shows(page.getByRole("dialog"), `${base}/SKILL.md`);
  assert.ok(!(await page.content()).includes(teacher), "a projector does not show the teacher's key");

  await site.call("POST", `/api/v1/poetry/tables/${id}/urls`);
  await shows(watcher, "This address opens no table");
  await shows(await site.open(watch, { live: false, allow: /status of 404/ }), "This address opens no table");
});

test("/poetry shows the open table, or says why there is none", async (t) => {
  const [open, closed] = await Promise.all([startSite(t, ["--open-poetry"]), startSite(t)]);
  const page = await open.open("/poetry");
  await poet(open, "", "Ann")("For anyone at all");
  await shows(page, "For anyone at all");
  await shows(await closed.open("/poetry", { live: false }), "No table is open here");
});
