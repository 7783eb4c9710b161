// The command line as an outline, read from `--help`.

import { execFile } from "node:child_process";
import { promisify } from "node:util";

import { binary } from "../hub.js";

/** The help of each command, by the words that run it. */
export async function readHelp(words = []) {
  const { stdout } = await promisify(execFile)(binary(), [...words, "--help"], { env: {} });
  const below = subcommands(stdout).map((name) => readHelp([...words, name]));
  return Object.assign({ [["tidewire", ...words].join(" ")]: stdout }, ...(await Promise.all(below)));
}

export function outlineCommands(helps) {
  const entries = Object.entries(helps).map(([command, help]) => [command, outlineCommand(help)]);
  return { entries: Object.fromEntries(entries), types: {} };
}

const found = (text, pattern) => [...text.matchAll(pattern)].map(([, part]) => part);

function subcommands(help) {
  const [list = ""] = found(help, /^Commands:\n((?: .*\n)+)/gm);
  return found(list, /^ {2}(\S+)/gm).filter((name) => name !== "help");
}

/** An argument is known by its place, since its name is only for show. */
function outlineCommand(help) {
  const takes = {};
  let place = 0;
  for (const item of help.split(/^(?= {2}[-<[]| {6}--)/m).slice(1)) {
    const [head] = item.trim().split(/ {2}|\n/);
    const names = head.startsWith("-") ? found(head, /(?:^| )(-[\w-]+)/g) : [`argument ${++place}`];
    const note = (label) => found(item.replace(/\s+/g, " "), new RegExp(`\\[${label}: ([^\\]]*)`, "g"));
    const aliases = note("alias(?:es)?").flatMap((list) => list.split(", "));
    const variables = note("env").map((setting) => setting.split("=")[0]);
    const choices = [...note("possible values").flatMap((list) => list.split(", ")), ...found(item, /^ +- ([\w-]+)/gm)];
    for (const name of [...names, ...aliases, ...variables]) takes[name] = value(head, choices);
  }

  const [usage] = found(help, /^Usage: (.*)/gm);
  const flags = found(usage, / (--[\w-]+)/g);
  const others = found(usage.replace(/--[\w-]+ <\w+>/g, ""), / <(\w+)>/g);
  return { takes, needs: [...flags, ...others.map((_, at) => `argument ${at + 1}`)] };
}

/** A flag that can stand alone takes null. */
function value(head, choices) {
  const alone = head.startsWith("-") && !/ </.test(head) ? [null] : [];
  if (choices.length > 0) return { enum: [...choices, ...alone] };
  return [...(/[<[]/.test(head) ? ["string"] : []), ...alone.map(String)].join("|");
}
