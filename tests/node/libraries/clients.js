// Every client library, behind one interface. Each is used as its own documentation says, and mends nothing.

import assert from "node:assert/strict";
import { EventEmitter, on } from "node:events";
import { setTimeout as pause } from "node:timers/promises";

import * as chromium from "../../browser/libraries.js";
import * as node from "./node.js";
import * as python from "./python.js";

/** Each takes a test, a URL, and `hear`, to which it gives the data of each event, or an error. */
export const READERS = { ...python.readers, ...node.readers, ...chromium.readers };
/** Each also takes subprotocols, gives `hear` the agreed one first, and returns a function that sends. */
export const SOCKETS = { ...python.sockets, ...node.sockets, ...chromium.sockets };

/** A client that waits in vain is named, where the test's own timeout would not say which. No claim about speed. */
const PATIENCE_MS = 60_000;
/** The hub may send these at any time. */
const ROUTINE = ["hello", "subscribed", "progress"];

/** What one library has handed to its user. */
class Client {
  #emitter = new EventEmitter();
  #heard = on(this.#emitter, "heard");

  constructor(name) {
    this.name = name;
  }

  hear = (text) => void this.#emitter.emit("heard", text);

  async nextText() {
    const { value } = await Promise.race([this.#heard.next(), pause(PATIENCE_MS, {}, { ref: false })]);
    assert.ok(value, `${this.name} is still waiting`);
    if (value[0] instanceof Error) assert.fail(`${this.name} failed: ${value[0].message}`);
    return value[0];
  }

  /** The next frame of `type`. All that comes before it must be a whole frame too, of a routine type or of `others`. */
  async next(type, others = []) {
    for (;;) {
      const text = await this.nextText();
      let frame;
      assert.doesNotThrow(() => (frame = JSON.parse(text)), `${this.name} got ${JSON.stringify(text).slice(0, 200)}`);
      if (frame.type === type) return frame;
      assert.ok([...ROUTINE, ...others].includes(frame.type), `${this.name} got ${text.slice(0, 200)}`);
    }
  }
}

export async function read(t, name, url) {
  const client = new Client(name);
  await READERS[name](t, url, client.hear);
  return client;
}

export async function openSocket(t, name, url, subprotocols) {
  const client = new Client(name);
  client.send = await SOCKETS[name](t, url, subprotocols, client.hear);
  client.subprotocol = await client.nextText();
  return client;
}
