// The guide in docs/channels.md, with its own config file, page and commands.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

import { browser, eventually } from "../../../tests/browser/harness.js";
import { binary, patience, startHubIn } from "../../../tests/node/hub.js";
import { startRelay } from "../../../tests/node/relay.js";

const guide = await readFile(new URL("../../../docs/channels.md", import.meta.url), "utf8");

test("the guide streams an answer that outlasts a reload and a crash, and can be stopped", patience, async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "tidewire-"));
  const url = await startRelay(t, () => hub.url && new URL(hub.url).port);
  const blocks = guide.replaceAll("localhost:8787", new URL(url).host).split(/^```.*\n/m);
  const blockWith = (words) => blocks.find((block, place) => place % 2 === 1 && block.includes(words));
  await writeFile(join(folder, "hub.toml"), blockWith("[[channels]]"));
  await writeFile(join(folder, "index.html"), blockWith("<!doctype html>"));
  const hub = await startHubIn(t, folder, ["--config", join(folder, "hub.toml")]);

  const signIn = blockWith("tidewire token");
  const env = { PATH: dirname(resolve(binary())) + delimiter + process.env.PATH, TIDEWIRE_URL: url };
  const shell = (script) => promisify(execFile)("bash", ["-c", `${signIn.split("\n")[0]}\n${script}`], { env });
  const token = (await shell(signIn)).stdout.trim();

  const page = await (await browser()).newPage();
  t.after(() => page.close());
  page.once("dialog", (dialog) => dialog.accept(token));
  await page.goto(pathToFileURL(join(folder, "index.html")).href);
  const [answer, status] = [page.locator("#answer"), page.locator("output")];
  const words = async () => (await answer.textContent()).match(/word \d+ /g) ?? [];
  async function grows() {
    const before = (await words()).length;
    await eventually(async () => assert.ok((await words()).length > before + 2));
  }
  await status.getByText("waiting").waitFor();

  const agent = shell(blockWith("--append")).catch((failure) => failure);
  await grows();
  await page.reload();
  await grows();
  await hub.stop("SIGKILL");
  await hub.start();
  await grows();
  await page.getByRole("button", { name: "Stop" }).click();
  await status.getByText("cancelled").waitFor();
  const shown = await words();
  assert.equal(await answer.textContent(), shown.map((_, place) => `word ${place + 1} `).join(""));
  assert.match((await agent).stderr, /cancelled|stopped/);

  await shell("tidewire channels delete run/ada/1");
  await status.getByText("waiting").waitFor();
  await shell(blockWith("post()"));
  await status.getByText("done").waitFor();
  assert.equal(await answer.textContent(), "High tide is at six.");

  await shell("tidewire revoke ada");
  await status.getByText("revoked").waitFor();
});
