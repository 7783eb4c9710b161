// The way from a client to the hub, and its faults. It passes bytes, so a client may use any transport.

import { once } from "node:events";
import { connect, createServer } from "node:net";

/** How the hub says that a write is stored: over HTTP, and on a WebSocket. */
const STORED = /^tidewire-cursor:|"stored_at":/im;

/** Starts one that ends with the test `t`. Its URL outlasts a restart of the hub. */
export async function startNetwork(t, hub) {
  const sockets = new Set();
  let [isUp, onLoss] = [true, undefined];

  const server = createServer({ noDelay: true }, (near) => {
    if (!isUp || !hub.url) return near.destroy();
    const far = connect({ port: new URL(hub.url).port, host: "127.0.0.1", noDelay: true });
    sockets.add(near);
    near.on("error", () => {}).on("close", () => far.destroy());
    far.on("error", () => {}).on("close", () => near.end());
    near.pipe(far);
    far.on("data", (bytes) => {
      if (!onLoss || !STORED.test(bytes)) return near.write(bytes);
      near.destroy();
      onLoss();
      onLoss = undefined;
    });
  });
  const cut = () => sockets.forEach((socket) => socket.destroy());
  t.after(() => server.close() && cut());
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Lets no connection live until `work` is done. */
    async downDuring(work) {
      isUp = false;
      cut();
      await work();
      isUp = true;
    },
    /** Drops the connection that carries the answer to the next stored write, and resolves when it has. */
    loseAnswer: () => new Promise((resolve) => (onLoss = resolve)),
  };
}
