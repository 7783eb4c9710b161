// @ts-check
// Bun's built-in pub/sub, doing the least it can: one topic, bare payloads, nothing stored.
// Usage: bun bun.js HOST PORT

/** @typedef {{ subscriber: boolean }} Client */

const TOPIC = "bench";
const [hostname, port] = Bun.argv.slice(2);

/** @type {Bun.WebSocketHandler<Client>} */
const websocket = {
  perMessageDeflate: false,
  // Bun drops messages past this limit. It is more than any scenario sends to one socket.
  backpressureLimit: 64 * 1024 * 1024,
  open(ws) {
    if (ws.data.subscriber) ws.subscribe(TOPIC);
  },
  message(ws, payload) {
    if (ws.data.subscriber) ws.send("heard");
    else server.publish(TOPIC, payload);
  },
};

const server = Bun.serve({
  hostname,
  port,
  websocket,
  fetch(request, server) {
    const { pathname } = new URL(request.url);
    if (pathname === "/ready") return new Response("ready");
    if (server.upgrade(request, { data: { subscriber: pathname === "/subscribe" } })) return;
    return new Response("expected a WebSocket upgrade", { status: 400 });
  },
});
