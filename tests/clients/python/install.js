// Builds the wheel, and installs it with its pinned dependencies in a new virtual environment.

import { execFile } from "node:child_process";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const inRepository = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const tools = process.env.TIDEWIRE_PYTHON ?? inRepository("target/venv/bin/python");
const run = (...args) => promisify(execFile)(tools, ["-m", ...args]);

export async function install(directory) {
  const [wheels, venv] = [join(directory, "wheels"), join(directory, "venv")];
  const python = join(venv, "bin/python");
  await run("pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", wheels, inRepository("clients/python"));
  await run("venv", "--without-pip", venv);
  const [wheel] = await readdir(wheels);
  const pins = inRepository("tests/python/requirements.txt");
  await run("pip", "--python", python, "install", "--constraint", pins, join(wheels, wheel));
  return [python, "-I", inRepository("tests/clients/python/driver.py")];
}
