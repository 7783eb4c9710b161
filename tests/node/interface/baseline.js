// The three parts of the interface: where each is read from today, and where the released one is kept.

import { readFile } from "node:fs/promises";

import { outlineCommands, readHelp } from "./commands.js";
import { outlineAsyncApi, outlineOpenApi } from "./outline.js";

const readJson = async (url) => JSON.parse(await readFile(url, "utf8"));
const document = (name) => () => readJson(new URL(`../../../protocol/${name}.json`, import.meta.url));

export const PARTS = {
  openapi: { read: document("openapi"), outline: outlineOpenApi },
  asyncapi: { read: document("asyncapi"), outline: outlineAsyncApi },
  commands: { read: readHelp, outline: outlineCommands },
};

export const baselineFile = (part) => new URL(`../../fixtures/interface/${part}.json`, import.meta.url);
export const readBaseline = (part) => readJson(baselineFile(part));
