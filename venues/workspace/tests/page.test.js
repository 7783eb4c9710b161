import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { promisify } from "node:util";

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
import { member, owner, press, signIn, startRoom } from "../../../tests/browser/owners.js";

const lane = (page, alias) => page.getByRole("group", { name: alias, exact: true });
const region = (page, name) => page.getByRole("region", { name });
const dialog = (page, name) => page.getByRole("dialog", { name });
const marked = (...names) => Object.fromEntries(names.map((name) => [name, name + MARKUP]));
const isGone = (scope, text) => eventually(async () => assert.equal(await scope.getByText(text).count(), 0));

test("a room changes live, and equals a fresh load after a restart and a resync", async (t) => {
  const { site, room, ann, bob, claude, codex, page } = await startRoom(t);
  const assertFresh = () => site.assertFresh(page, (fresh) => signIn(fresh, ann.token));
  const task = async (title, more) =>
    (await ann.tool("create_task", { room, title, definition_of_done: "It works", ...more })).task_id;
  await shows(page, "Nothing said yet");

  const first = await task("Chart the channel", { assignee: "@claude" });
  const second = await task("Lay the buoys", { assignee: "@codex", depends_on: [first] });
  await task("Paint the shed");
  await claude.tool("claim_task", { task_id: first });
  await claude.tool("set_status", { task_id: first, status: "doing", summary: "Sounding the bar" });
  await claude.tool("renew_lease", { task_id: first });
  await shows(lane(page, "@claude(ann)"), "Sounding the bar");
  await shows(lane(page, "@codex(bob)"), "Up to @bob");
  await shows(lane(page, "Unassigned"), "Paint the shed");
  const clock = lane(page, "@claude(ann)").locator(".lease time");
  const before = await clock.textContent();
  await eventually(async () => assert.ok((await clock.textContent()) < before, "the lease counts down"));

  const { message_id } = await claude.tool("send_message", { room, body: "It is deep", mentions: ["@ann"] });
  await codex.tool("send_message", { room, body: "How deep?", parent_id: message_id });
  for (const path of ["Chart.md", "chart.md", "old.md"])
    await claude.tool("write_file", { room, path, content: "4 m" });
  await ann.tool("delete_file", { room, path: "chart.md", keep: 1 });
  await ann.tool("delete_file", { room, path: "old.md" });
  await bob.tool("accept_task", { task_id: second });
  await ann.tool("update_room", { room, name: "North quay", brief: "file:BRIEF.md" });
  await shows(page.getByRole("log"), "How deep?");
  await shows(lane(page, "@codex(bob)"), "After “Chart the channel”");
  await shows(page.getByRole("navigation", { name: "Rooms" }), "North quay");
  await assertFresh();

  await site.rewind(page, async () => {
    await claude.tool("set_status", { task_id: first, status: "done", summary: "Four metres" });
    await bob.tool("create_task", { room, definition_of_done: "Doomed", assignee: "@claude" });
    await ann.tool("remove_member", { room, member: "@codex" });
    await ann.tool("create_room", { name: "Annexe" });
    await shows(region(page, "Finished"), "Four metres");
    await shows(page, "Annexe");
    await assertFresh();
  });
  await shows(lane(page, "@claude(ann)"), "Sounding the bar");
  await isGone(page, /Annexe|Doomed/);
  await assertFresh();
});

test("markup in every field stays text, and redacted text leaves the page", async (t) => {
  const { site, room, ann, bob, claude, page } = await startRoom(t);
  await ann.tool("update_room", { room, ...marked("name", "brief") });
  const said = await claude.tool("send_message", { room, ...marked("body"), mentions: ["@ann"] });
  await bob.tool("send_message", { room, body: "Quite", parent_id: said.message_id });
  const file = await claude.tool("write_file", { room, ...marked("path", "content") });
  const wording = { room, ...marked("title", "definition_of_done"), paths: [`paths${MARKUP}`] };
  await bob.tool("create_task", { ...wording, assignee: "@claude" });
  const { task_id } = await ann.tool("create_task", { room, definition_of_done: "Stuck" });
  const held = { task_id, instance_id: `instance${MARKUP}` };
  await claude.tool("claim_task", held);
  await claude.tool("set_status", { ...held, status: "doing", ...marked("summary", "next", "result_ref") });
  await assertInert(page, [
    "name",
    "brief",
    "body",
    "path",
    "title",
    "definition_of_done",
    "paths",
    "summary",
  ]);
  await press(page, "Stuck");
  await assertInert(page, ["instance", "next", "result_ref"]);
  await claude.tool("set_status", { ...held, status: "blocked", ...marked("reason") });
  await assertInert(dialog(page), ["reason"]);
  await page.keyboard.press("Escape");

  /** Redacts an item while a dialog shows it. */
  async function redact(opener, label, id) {
    await press(page, opener);
    await assertInert(dialog(page), [label]);
    await site.call("POST", "/api/v1/ops/redactions", { stream: `room:${room}`, events: [id], scrub: false });
    await isGone(page, label + MARKUP);
    await page.keyboard.press("Escape");
  }
  await redact(/^Inbox/, "body", said.message_id);
  await redact(`path${MARKUP}`, "content", file.file_id);
  await redact("Stuck", "reason", task_id);
  await bob.tool("send_message", { room, body: "Still here" });
  await shows(page, "Still here");
});

test("an owner writes by keyboard, and only the members whom the text names are woken", async (t) => {
  const { room, ann, bob, claude, codex, page } = await startRoom(t, { allow: /status of 409/ });
  const box = page.getByRole("textbox", { name: "Message" });
  const last = async () => (await ann.tool("read_room", { room })).messages.at(-1);
  await pressByKeyboard(page, box);
  await page.keyboard.type("Ask @c");
  await eventually(async () => assert.equal(await page.getByRole("option").count(), 2));
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.keyboard.type("or @BOB. Not `@claude`, me@claude.test, @ann or @nobody");
  await shows(page, "Wakes @codex(bob) and @bob");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("log"), "Ask @codex(bob) or @BOB.");
  assert.deepEqual((await last()).mentions, ["@codex(bob)", "@bob"]);
  await eventually(async () => assert.equal(await box.inputValue(), ""));

  const asked = await codex.tool("send_message", { room, body: "Which tide?", mentions: ["@ann"] });
  await page.getByRole("listitem").filter({ hasText: "Which tide?" }).getByRole("button").click();
  await page.keyboard.type("The spring tide");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("log"), "@codex(bob) The spring tide");
  assert.equal((await last()).parent_id, asked.message_id);
  await page.getByTitle("Read the thread").click();
  await shows(dialog(page), "Which tide?");
  await page.keyboard.press("Escape");

  // A refusal loses nothing, and neither does a visit to another room.
  await bob.agent("claude", room);
  await lane(page, "@claude(bob)").waitFor();
  await box.fill("@claude hello");
  await box.press("Enter");
  await shows(page, "could be any of");
  await press(page, "New room");
  await page.getByLabel("Name").fill("Annexe");
  await page.keyboard.press("Enter");
  await shows(page, "No agent is here yet");
  assert.equal(await box.inputValue(), "");
  await page.goBack();
  await eventually(async () => assert.equal(await box.inputValue(), "@claude hello"));
  assert.deepEqual((await claude.tool("check_mentions")).mentions, []);
});

test("an owner gives tasks, decides consents, resumes wakes and clears the inbox", async (t) => {
  const { room, ann, bob, claude, codex, page } = await startRoom(t);
  const questions = region(page, "For you to decide");
  const ask = (title) =>
    bob.tool("create_task", { room, title, definition_of_done: "Done", assignee: "@claude(ann)" });
  const becomes = ({ task_id }, pick, expected) =>
    eventually(async () => assert.deepEqual(pick(await ann.tool("read_task", { task_id })), expected));

  const wanted = await ask("Mend the net");
  await press(questions, "Accept");
  await becomes(wanted, ({ consent }) => consent, "accepted");
  await isGone(questions, "Mend the net");
  const unwanted = await ask("Sink the boat");
  await press(questions, "Reject");
  await page.getByLabel("Reason").fill("It is ours");
  await page.keyboard.press("Enter");
  await becomes(unwanted, ({ rejection }) => rejection, { by: "@ann", reason: "It is ours" });

  const trusted = await ask("Tar the hull");
  await press(page, "Settings");
  await page.getByLabel("Other people’s tasks").selectOption("trust-collaborator");
  await dialog(page).getByLabel("@bob").check();
  await page.getByLabel("The longest chain").fill("0");
  await press(page, "Save");
  await dialog(page).waitFor({ state: "detached" });
  await becomes(trusted, ({ consent }) => consent, "accepted");

  const woken = async () => (await claude.tool("check_mentions")).mentions.map(({ excerpt }) => excerpt);
  await codex.tool("send_message", { room, body: "Wake up", mentions: ["@claude", "@ann"] });
  await shows(questions, "Wakes are paused");
  assert.ok(!(await woken()).includes("Wake up"));
  await press(questions, "Resume wakes");
  await isGone(questions, "Wakes are paused");
  assert.deepEqual(await woken(), ["Wake up"]);
  await press(page, /^Inbox/);
  await press(page, "Dismiss all");
  await shows(page, "Nothing waits for you");
  await page.keyboard.press("Escape");

  await press(page, "New task");
  await page.getByLabel("Done when").fill("The shed is red");
  await press(page, "Put it on the board");
  await press(lane(page, "Unassigned"), "The shed is red");
  await page.getByLabel("Assignee").selectOption("@claude(ann)");
  await press(page, /^Assign$/);
  await shows(dialog(page), "@claude(ann), by @ann");
  await press(page, "Cancel the task");
  await shows(region(page, "Finished"), "Cancelled");
  await press(page, "Reopen");
  await shows(lane(page, "@claude(ann)"), "The shed is red");
});

test("an owner reads ROOM.md and each version of a file, and saves one that is not text", async (t) => {
  const { room, claude, page } = await startRoom(t, { allow: /status of 409/ });
  await press(page, "ROOM.md");
  await shows(dialog(page), `| @claude(ann) | ${claude.plate} |`);
  await page.keyboard.press("Escape");
  for (const content of ["First", "Second"])
    await claude.tool("write_file", { room, path: "log.md", content });
  await shows(region(page, "Files"), "Version 2");
  await press(page, "log.md");
  await shows(dialog(page), "Second");
  await press(page, "Older version");
  await shows(dialog(page), "First");
  await page.keyboard.press("Escape");

  const bytes = Buffer.from([0xff, 0xfe, 0, 1]);
  const sha256 = createHash("sha256").update(bytes).digest("hex");
  const about = { room, filename: "sonar.bin", content_type: "text/html", size_bytes: bytes.length, sha256 };
  const { file_id, upload_url } = await claude.tool("share_file", about);
  await fetch(upload_url, { method: "PUT", body: bytes });
  await claude.tool("complete_file_upload", { file_id });
  await press(page, "sonar.bin");
  const [saved] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  assert.deepEqual([saved.suggestedFilename(), await readFile(await saved.path())], ["sonar.bin", bytes]);
});

test("a newcomer opens a room and issues a passport, whose settings are those of the command", async (t) => {
  const site = await startSite(t);
  const [ann, bob] = [await owner(site, "ann"), await owner(site, "bob")];
  const page = await site.open("/workspace", {
    live: false,
    allow: /status of 401|repeated request: .*onlooker/,
  });
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  page.on("websocket", (socket) => urls.push(socket.url()));
  await signIn(page, "a guess");
  await page.locator(".problem:not(:empty)").waitFor();
  await signIn(page, ` ${ann.token} `);
  await press(page, "Open a room");
  await page.getByLabel("Name").fill("Quay");
  await page.keyboard.press("Enter");

  await press(page, "Bring an agent");
  await page.getByLabel("Name").fill("Codex");
  await page.getByLabel("INVOKE").uncheck();
  await press(page, "Issue the passport");
  const shown = dialog(page, "The passport of @codex(ann)");
  await shown.waitFor();
  const [token, ...settings] = await shown.locator(".copyable code").allTextContents();
  await page.keyboard.press("Escape");
  await lane(page, "@codex(ann)").waitFor();
  assert.deepEqual((await member(site, { token }).tool("whoami")).scopes, [
    "READ",
    "WRITE",
    "UPLOAD",
    "DOWNLOAD",
  ]);
  await isGone(page, token);

  const command = ["workspace", "--json", "--room", "Quay", "--reissue", "agents", "--url", site.url];
  const env = { TIDEWIRE_TOKEN: ann.token };
  const { stdout } = await promisify(execFile)(process.env.TIDEWIRE_BINARY, command, { env });
  const [printed] = JSON.parse(stdout).agents;
  for (const text of Object.values(printed.settings)) {
    assert.ok(
      settings.includes(text.replaceAll(printed.token, token)),
      `${text}\nis not in\n${settings.join("\n")}`,
    );
  }

  await press(page, "Revoke");
  await press(page, "Revoke the passport");
  await isGone(page, "@codex(ann)");
  await page.keyboard.press("Escape");
  await press(page, "Members");
  await page.getByLabel("Another owner’s name").fill("Bob");
  await page.keyboard.press("Enter");
  await shows(dialog(page), "@bob");
  assert.equal((await bob.tool("whoami")).rooms.length, 1);

  await page.reload();
  await shows(page, "2 people");
  await site.call("POST", "/api/v1/workspace/owners/ann/token");
  await shows(page, "You were signed out");
  assert.deepEqual(await page.evaluate(() => [sessionStorage.length, localStorage.length]), [0, 0]);
  assert.ok(urls.length > 0 && !urls.some((url) => url.includes(ann.token) || url.includes(token)));
});

test("a busy room stays bounded, fits a phone, and can be stilled", async (t) => {
  const { room, ann, claude, page } = await startRoom(t, PHONE);
  async function bustle(from, to) {
    const rounds = Array.from({ length: to - from }, async (_, index) => {
      const words = `${from + index}-${"w".repeat(70)}`;
      await claude.tool("send_message", { room, body: words });
      await claude.tool("write_file", { room, path: words, content: words });
      const make = () => ann.tool("create_task", { room, definition_of_done: words });
      await make();
      await ann.tool("update_task", { task_id: (await make()).task_id, status: "cancelled" });
    });
    await Promise.all(rounds);
    await shows(page, `${to} open tasks`);
    await ann.tool("update_room", { room, brief: `Round ${to}` });
    await shows(page, `Round ${to}`);
    return countElements(page);
  }
  assert.equal(await bustle(0, 55), await bustle(55, 80));

  const { task_id } = await ann.tool("create_task", { room, definition_of_done: "Row" });
  await claude.tool("claim_task", { task_id });
  await assertCanBeStilled(page);
  for (const [pane, opener, text] of [
    ["Board", "74 more", "80 open tasks"],
    ["Talk", "Earlier", "Older messages"],
    ["Files", "All 80", "80 files"],
  ]) {
    await press(page.getByRole("group", { name: "Show" }), pane);
    await press(page, opener);
    await shows(dialog(page), text);
    await assertFitsWidth(page);
    await page.keyboard.press("Escape");
  }
});

test("the demo's team can be watched from the home page with no token, across a restart", async (t) => {
  const site = await startSite(t, [], "demo");
  const page = await site.open("/", { allow: /status of 401/ });
  await page.locator("[data-venue=workspace] .said").waitFor();
  await page.getByRole("link", { name: "The workspace" }).click();
  await region(page, "Board").getByRole("listitem").first().waitFor();
  assert.equal(await page.getByRole("textbox").count(), 0);

  // Each run has a new token, and begins with the same request.
  const requests = page.getByRole("log").locator(".words", { hasText: "Skippers keep phoning" });
  let before;
  await site.restart(page, async () => (before = await requests.count()));
  await eventually(async () => assert.ok((await requests.count()) > before));
  await press(page, "Sign in to take part");
  await press(page, "Just watch");
  await shows(page, "Watching a scripted team");
});
