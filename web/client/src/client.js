// The client as its user sees it.

import { call } from "./call.js";
import { Connection } from "./connection.js";
import { TidewireError } from "./error.js";
import { Follower, guard } from "./follower.js";
import { query } from "./http.js";
import { DIALS } from "./ladder.js";
import { Scope } from "./scope.js";
import { Tokens } from "./tokens.js";

/** @import { Answer, CallOptions, FollowOptions, Following, Options } from "./types.js" */
/** @import { PresenceControl, Status, StreamEvent, Transport } from "./types.js" */

const TIMING = { handshake: 5000, pollWait: 25_000, upgrade: 30_000 };

export class Tidewire {
  #scope = new Scope();
  #url;
  #tokens;
  #connection;
  /** @type {(error: unknown) => void} */
  #report;
  /** @type {Status} */
  #status = { state: "idle", transport: null };
  /** @type {Set<(status: Status) => unknown>} */
  #listeners = new Set();

  /**
   * It connects when the first stream is followed.
   * @param {string | URL} [url] The hub's address, with any path prefix. The default is the page's origin.
   * @param {Options} [options]
   */
  constructor(url, options = {}) {
    const { WebSocket = globalThis.WebSocket, onError = console.error } = options;
    const { maxConnections = globalThis.location ? 2 : Infinity } = options;
    this.#url = hubUrl(url);
    this.#tokens = new Tokens(this.#scope, options.token);
    this.#report = (error) => guard(() => onError(error), console.error);
    const timing = { ...TIMING, ...options.timing };
    const context = { url: this.#url, tokens: this.#tokens, timing, maxConnections, WebSocket };
    const transports = usable(options.transports, Boolean(WebSocket));
    this.#connection = new Connection(this.#scope, context, transports, (status) => this.#show(status));
  }

  /**
   * Follows a stream: every event once and in order, or a new snapshot.
   * @template [State=any], [Data=any]
   * @param {string} stream
   * @param {FollowOptions<State, Data>} options
   * @returns {Following & PresenceControl}
   */
  follow(stream, options) {
    if (this.#scope.closed) throw this.#scope.reason;
    if (typeof stream !== "string" || !stream.trim()) throw new TypeError("name a stream, such as `bar`");
    const follower = new Follower(this.#scope, stream, options, this.#report);
    this.#connection.add(follower);
    return {
      stream,
      get cursor() {
        return follower.cursor;
      },
      close: () => follower.scope.close(),
      setPresence: async (data, callOptions) => {
        await this.call("POST", `/api/v1/channels/${encodeURIComponent(stream)}/presence`, { data }, callOptions);
        follower.keepPresence(data);
      },
    };
  }

  /**
   * Calls a route and gives its answer's body. A write takes effect once, however often it has to be sent.
   * @template [Body=any]
   * @param {string} method
   * @param {string} path
   * @param {unknown} [body] It is sent as JSON.
   * @param {CallOptions} [options]
   * @returns {Promise<Body>}
   */
  async call(method, path, body, options) {
    return (await this.request(method, path, body, options)).body;
  }

  /**
   * The same as `call`, for a caller who needs more of the answer than its body.
   * @template [Body=any]
   * @param {string} method
   * @param {string} path
   * @param {unknown} [body]
   * @param {CallOptions} [options]
   * @returns {Promise<Answer<Body>>}
   */
  async request(method, path, body, options) {
    if (!/^\s*(GET|HEAD|POST|PUT|PATCH|DELETE)\s*$/i.test(method)) {
      throw new TypeError(`the method comes first, and must be one such as GET or POST, not \`${method}\``);
    }
    if (!path.trim().startsWith("/")) throw new TypeError(`a path must start with /, unlike \`${path}\``);
    const request = { ...options, method: method.trim().toUpperCase(), url: this.#url + path.trim(), body };
    return call(this.#scope, this.#tokens, request);
  }

  /**
   * A page of a stream's past, newest first. Pass `next` as `before` until it is null.
   * @template [Data=any]
   * @param {string} stream
   * @param {{ before?: string | null, limit?: number } & CallOptions} [options]
   * @returns {Promise<{ events: StreamEvent<Data>[], next: string | null }>}
   */
  history(stream, { before, limit, ...options } = {}) {
    return this.call("GET", `/history?${query({ stream, before, limit })}`, undefined, options);
  }

  /**
   * A ticket for the URL of an `EventSource` of your own. It opens streams for 15 minutes, and no more.
   * @param {CallOptions} [options]
   * @returns {Promise<{ ticket: string, expires_at: string }>}
   */
  ticket(options) {
    return this.call("POST", "/api/v1/tickets", undefined, options);
  }

  /** @returns {Status} */
  get status() {
    return this.#status;
  }

  /**
   * @param {(status: Status) => unknown} listener It hears each change from now on.
   * @returns {() => void} Stops it.
   */
  onStatus(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Ends every stream without calling `end`, and rejects the calls under way. */
  close() {
    this.#scope.close(new TidewireError("closed", "the client is closed"));
    this.#show({ state: "closed", transport: null });
    this.#listeners.clear();
  }

  /** @param {Status} status */
  #show(status) {
    const { state, transport, error } = this.#status;
    if (state === "closed") return;
    if (state === status.state && transport === status.transport && error?.code === status.error?.code)
      return;
    this.#status = status;
    for (const listener of this.#listeners) guard(() => listener(status), this.#report);
  }
}

/** @param {string | URL | undefined} given */
function hubUrl(given) {
  const page = globalThis.location?.href;
  const typed = String(given ?? "/")
    .trim()
    .replace(/^ws(s?):/i, "http$1:");
  try {
    const { origin, pathname, protocol } = new URL(typed, page);
    if (protocol === "http:" || protocol === "https:") return origin + pathname.replace(/\/+$/, "");
  } catch {
    // It is refused below, in words that help more.
  }
  throw new TypeError(`give the hub's URL, such as http://localhost:8787, not \`${given}\``);
}

/**
 * @param {Transport[] | undefined} wanted
 * @param {boolean} hasWebSocket
 */
function usable(wanted, hasWebSocket) {
  const known = /** @type {Transport[]} */ (Object.keys(DIALS));
  const unknown = wanted?.find((name) => !known.includes(name));
  if (unknown) throw new TypeError(`there is no transport \`${unknown}\`; there are ${known.join(", ")}`);
  const transports = (wanted ?? known).filter((name) => hasWebSocket || name !== "websocket");
  if (transports.length > 0) return transports;
  throw new TypeError("no transport is left; allow another, or pass a `WebSocket` class");
}
