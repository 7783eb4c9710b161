// Lets the scenarios use the JavaScript client. ../driver.js describes the lines that it reads and prints.

import { EventEmitter, on } from "node:events";
import { createInterface } from "node:readline";

import { Cancelled, SignedOut, Tidewire, TidewireError } from "tidewire-client";

const input = new EventEmitter();
const [tokens, model] = [on(input, "token"), on(input, "model")];
const next = async (queue) => (await queue.next()).value[0];
const print = (line) => console.log(JSON.stringify(line));

const hub = new Tidewire(process.argv.at(-1), {
  async token() {
    print({ type: "token" });
    const token = await next(tokens);
    if (token === null) throw new SignedOut();
    return token;
  },
});

const commands = {
  publish: ({ channel, data }) => hub.call("POST", `/api/v1/channels/${encodeURIComponent(channel)}/events`, { data }),

  follow: ({ channel, cursor }, report) =>
    new Promise((_, end) => {
      hub.follow(`channel:${channel}`, {
        cursor,
        snapshot: (_state, { reason }) => report({ type: "snapshot", reason }),
        event: ({ data }) => report({ type: "event", data }),
        caughtUp: () => report({ type: "caught_up" }),
        trimmed: () => report({ type: "trimmed" }),
        end,
      });
    }),

  watch: (command, report) =>
    new Promise((_, end) => {
      const { subscribe, getSnapshot } = hub.watch(command.channel, { presence: command.presence });
      subscribe(() => {
        const { entries, presence, closed, error } = getSnapshot();
        if (error) return end(error);
        report({ type: "state", entries: Object.fromEntries(entries), presence: Object.fromEntries(presence), closed });
      });
    }),

  stream: ({ channel, key, lease_seconds: leaseSeconds }) =>
    hub.streamText(channel, { key, leaseSeconds }, async ({ append }) => {
      let said;
      while (typeof (said = await next(model)) === "string") await append(said);
      if (!said) throw new TidewireError("model_failed", "the scenario says so");
    }),
};

async function run({ id, ...command }) {
  const report = (fields) => print({ id, ...fields });
  try {
    await commands[command.do](command, report);
    report({ type: "done" });
  } catch (error) {
    if (!(error instanceof TidewireError)) throw error;
    report({ type: "error", code: error instanceof Cancelled ? "cancelled" : error.code });
  }
}

for await (const text of createInterface(process.stdin)) {
  const line = JSON.parse(text);
  if ("token" in line) input.emit("token", line.token);
  else if ("model" in line) input.emit("model", line.model);
  else void run(line);
}
hub.close();
