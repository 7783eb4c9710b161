// Makes today's routes, frames and flags the baseline that later versions must keep. See docs/compatibility.md.

import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";

import { PARTS, baselineFile, readBaseline } from "../tests/node/interface/baseline.js";
import { losses } from "../tests/node/interface/losses.js";

const WIDTH = 160;

/** JSON in which all that is short stays on one line, so that a diff shows what changed and little else. */
function laidOut(value, indent = "") {
  const line = JSON.stringify(value);
  if (line.length <= WIDTH || typeof value !== "object") return line;
  const inner = `${indent}\t`;
  if (Array.isArray(value)) {
    if (value.every((each) => typeof each !== "object")) return line;
    return `[\n${value.map((each) => inner + laidOut(each, inner)).join(",\n")}\n${indent}]`;
  }
  const fields = Object.entries(value).map(([key, each]) => `${inner}${JSON.stringify(key)}:${laidOut(each, inner)}`);
  return `{\n${fields.join(",\n")}\n${indent}}`;
}

for (const [part, { read, outline }] of Object.entries(PARTS)) {
  const today = outline(await read());
  const lost = existsSync(baselineFile(part)) ? losses(await readBaseline(part), today) : [];
  if (lost.length === 0) {
    await writeFile(baselineFile(part), `${laidOut(today)}\n`);
  } else {
    console.error(`error: ${part} is not recorded, because it breaks the baseline:\n${lost.join("\n")}`);
    process.exitCode = 1;
  }
}
