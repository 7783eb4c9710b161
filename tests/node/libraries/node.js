// The npm packages that run in Node, as clients.

import { setTimeout as pause } from "node:timers/promises";

import { EventSource } from "eventsource";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { WebSocket } from "ws";

/** The parser leaves reconnecting to its user. */
async function parse(url, hear, signal) {
  for (const headers = {}; ; await pause(500, undefined, { signal })) {
    const { body } = await fetch(url, { headers, signal });
    const parser = new EventSourceParserStream({ onError: "terminate" });
    for await (const { id, data } of body.pipeThrough(new TextDecoderStream()).pipeThrough(parser)) {
      if (id) headers["last-event-id"] = id;
      hear(data);
    }
  }
}

export const readers = {
  eventsource(t, url, hear) {
    const source = new EventSource(url);
    source.addEventListener("message", ({ data }) => hear(data));
    source.addEventListener("error", ({ message }) => {
      if (source.readyState === source.CLOSED) hear(new Error(`it gave up: ${message}`));
    });
    t.after(() => source.close());
  },

  "eventsource-parser"(t, url, hear) {
    const aborter = new AbortController();
    t.after(() => aborter.abort());
    parse(url, hear, aborter.signal).catch(hear);
  },
};

export const sockets = {
  ws(t, url, subprotocols, hear) {
    const socket = new WebSocket(url, subprotocols);
    socket.on("open", () => hear(socket.protocol));
    socket.on("message", (bytes) => hear(String(bytes)));
    socket.on("error", hear);
    socket.on("close", (code) => hear(new Error(`it closed with ${code}`)));
    t.after(() => socket.terminate());
    return (text) => socket.send(text);
  },
};
