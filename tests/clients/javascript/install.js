// Packs the client from a copy of its folder, where no development package is in reach, and installs the tarball.

import { execFile } from "node:child_process";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

const npm = (cwd, ...args) => promisify(execFile)("npm", args, { cwd });

export async function install(directory) {
  const [source, driver] = [join(directory, "source"), join(directory, "driver.js")];
  await cp(new URL("../../../web/client", import.meta.url), source, { recursive: true });
  const { stdout: tarball } = await npm(source, "pack", "--silent");
  await writeFile(join(directory, "package.json"), '{"type":"module"}');
  await npm(directory, "install", "--offline", "--no-audit", "--no-fund", join(source, tarball.trim()));
  await cp(new URL("driver.js", import.meta.url), driver);
  // Node 20 has a WebSocket only with this flag, and would otherwise start at SSE.
  return [process.execPath, ...(globalThis.WebSocket ? [] : ["--experimental-websocket"]), driver];
}
