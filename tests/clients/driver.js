// Runs a driver: a small program that lets the scenarios use one client.
//
// A driver takes the hub's URL as its last argument, and makes one client with a token function. It reads and prints
// one JSON object a line. It starts each command in the order read, and does not wait for it to finish.
//
//   Command                                              Reports, each with the command's `id`
//   {id, do: "publish", channel, data}                   none
//   {id, do: "follow", channel, cursor?}                 {type: "snapshot", reason?}, {type: "event", data},
//                                                        {type: "caught_up"}, {type: "trimmed"}
//   {id, do: "watch", channel, presence?}                {type: "state", entries, presence, closed} after each change,
//                                                        in the shape of the hub's snapshot; null counts as absent
//   {id, do: "stream", channel, key, lease_seconds}      none; it appends what the model says, one stream at a time
//
// A command that finishes reports {id, type: "done"}, or {id, type: "error", code}. The code is the hub's, or
// `cancelled` after a Stop, `signed_out`, or `model_failed`. Two more kinds of line are input to what is under way:
//
//   {model: "text"}, {model: true}, {model: false}       the model says that, has finished, or fails
//   {token: "…"}, {token: null}                          answers the token function, which has printed
//                                                        {type: "token"}; null says that the user is signed out

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, on } from "node:events";
import { createInterface } from "node:readline";

/** Starts one that ends with the test `t`. The last of `tokens` answers every later request for one. */
export function startDriver(t, [program, ...args], url, tokens) {
  // No environment, so that no proxy setting or search path applies.
  const child = spawn(program, [...args, url], { env: {} });
  const send = (line) => child.stdin.write(`${JSON.stringify(line)}\n`);
  const reports = new EventEmitter().setMaxListeners(0);
  let [lastId, tokensAsked, complaints] = [0, 0, ""];

  t.after(() => child.kill("SIGKILL"));
  child.stdin.on("error", () => {});
  child.stderr.on("data", (text) => (complaints += text));
  child.on("close", () => child.killed || reports.emit("exit"));
  createInterface(child.stdout).on("line", (line) => {
    const { id, ...report } = JSON.parse(line, (key, value) => (key === "data" ? value : (value ?? undefined)));
    if (report.type === "token") send({ token: tokens[Math.min(tokensAsked++, tokens.length - 1)] });
    else reports.emit(`report ${id}`, report);
  });

  /** Gives a function that waits for the command's next report. */
  function start(command) {
    const id = ++lastId;
    const heard = on(reports, `report ${id}`, { close: ["exit"] });
    send({ id, ...command });
    return async () => {
      const { value, done } = await heard.next();
      assert.ok(!done, `the driver ended:\n${complaints}`);
      return value[0];
    };
  }

  return {
    publish: (channel, data) => start({ do: "publish", channel, data })(),
    follow: (channel, cursor) => start({ do: "follow", channel, cursor }),
    watch: (channel, presence) => start({ do: "watch", channel, presence }),
    stream: (channel, key, lease = 60) => start({ do: "stream", channel, key, lease_seconds: lease })(),
    model: (...steps) => steps.forEach((model) => send({ model })),
    tokensAsked: () => tokensAsked,
  };
}
