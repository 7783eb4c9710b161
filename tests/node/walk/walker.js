// Tries a route or a stream as each caller, and notes whatever differs from the table or the documents.

import assert from "node:assert/strict";
import { on, once } from "node:events";

import { WebSocket } from "ws";

import { KEYS, OK, ROUTES, STREAMS } from "./table.js";

/** The hub runs with `--local`, whose privileges a request loses by having been through a proxy. */
export const FROM_AFAR = { "x-forwarded-for": "192.0.2.1" };

const STATUS_OF = { unauthorized: 401, forbidden: 403 };

const fill = (template, values) => template.replace(/{(\w+)}/g, (_, name) => values[name] ?? assert.fail(name));
const outcome = (status) => (status < 300 ? OK : status);

export class Walker {
  /** Each caller's token, if it has one. All of them try everything. */
  tokens = {};
  /** The tokens of those who only help a tour along. */
  extras = {};
  /** A ticket for each caller that could ever get one. */
  tickets = {};
  /** What the tours need to know of the callers. */
  known = {};
  walked = new Set();
  faults = [];

  constructor(url, documents) {
    Object.assign(this, { url, documents });
  }

  #expect(what, got, wanted) {
    if (got !== wanted) this.faults.push(`${what}: got ${got}, and the table says ${wanted}`);
  }

  #note(what, fault) {
    if (fault) this.faults.push(`${what}: ${fault}`);
  }

  #headers(caller, local) {
    const token = this.tokens[caller] ?? this.extras[caller];
    return { ...(!local && FROM_AFAR), ...(token && { authorization: `Bearer ${token}` }) };
  }

  /** One request, whose answer must fit the documents. `path` fills the route's parameters. */
  async send(caller, route, { path = {}, query = {}, headers: own, body, local } = {}) {
    const [method, template] = route.split(" ");
    const [url, headers] = [
      `${this.url}${fill(template, path)}?${new URLSearchParams(query)}`,
      { ...own, ...this.#headers(caller, local) },
    ];
    const text = typeof body === "object" ? JSON.stringify(body) : body;
    const answer = await (template === "/ws" ? upgrade(url, headers) : request(url, { method, headers, body: text }));
    this.#note(`${route} as ${caller}`, this.documents.judgeAnswer(route, answer));
    return answer;
  }

  /** A request that must succeed, and fit the documents itself. Returns the body of its answer. */
  async act(caller, route, given = {}) {
    this.#note(`the request to ${route}`, this.documents.judgeRequest(route, given));
    const { status, body } = await this.send(caller, route, given);
    assert.equal(outcome(status), OK, `${route} as ${caller}: ${JSON.stringify(body)}`);
    return body;
  }

  /**
   * Sends a good request as every caller, those who must be refused first. Returns the last answer's body.
   *
   * `given` may be a function of a number that differs each time. A request that can succeed only once names
   * the one rightful caller to try in `as`.
   */
  async route(route, given = {}) {
    const rule = ROUTES.get(route) ?? assert.fail(`${route} is not in the table`);
    this.#compareKeys(route, rule, this.documents.routes.get(route).security);
    let [count, last] = [0, undefined];
    const next = (local) => ({ ...(typeof given === "function" ? given(count++) : given), local });

    const tries = this.#tries(rule);
    for (const { caller, local, wanted } of tries.filter((each) => each.wanted !== OK)) {
      const { status } = await this.send(caller, route, next(local));
      this.#expect(`${route} as ${caller}${local ? ", locally" : ""}`, status, wanted);
    }
    const rightful = tries.filter(({ caller, wanted }) => wanted === OK && caller === (given.as ?? caller));
    assert.ok(rightful.length > 0, `nobody may call ${route}`);
    for (const { caller, local } of rightful) last = await this.act(caller, route, next(local));
    this.walked.add(route);
    return last;
  }

  /** Where the rule does not say what `--local` changes, it must give a stranger nothing. */
  #tries(rule) {
    const all = (gets, local) => Object.keys(this.tokens).map((caller) => ({ caller, local, wanted: gets(caller) }));
    const locally = rule.locally
      ? all(rule.locally, true)
      : [{ caller: "anonymous", local: true, wanted: rule("anonymous") }];
    return [...all(rule, false), ...locally];
  }

  /** The documents must name the key of everyone who gets in, and no key that does not. */
  #compareKeys(what, rule, security) {
    const named = security.map((each) => Object.keys(each)[0] ?? "anyone");
    const admitted = this.#tries(rule)
      .filter(({ wanted }) => wanted === OK)
      .map(({ caller }) => KEYS[caller])
      .concat(rule.elsewhere ?? []);
    const isOpen = named.includes("anyone") || named.includes("any_token");
    const unnamed = admitted.filter((key) => !named.includes(key) && (key === "anyone" || !isOpen));
    const useless = named.filter((key) => key !== "any_token" && !admitted.includes(key));
    this.#note(
      what,
      [...unnamed, ...useless].length > 0 && `the documents name ${named}, and the table admits ${admitted}`,
    );
  }

  /** Follows a stream as every caller, in every way, and judges every frame that any of them gets. */
  async stream(address, values = {}) {
    const [rule, stream] = [STREAMS.get(address), fill(address, values)];
    this.#compareKeys(address, rule, this.documents.streams.get(address).security);
    const received = new Set();
    const keep = (frames) => frames.forEach((frame) => received.add(JSON.stringify(frame)));

    for (const { caller, local, wanted } of this.#tries(rule)) {
      const expect = (way, got) =>
        this.#expect(`${stream} by ${way} as ${caller}${local ? ", locally" : ""}`, got, wanted);
      const get = (route, query, as = caller) => this.send(as, route, { query: { stream, ...query }, local });

      const [polled, past, events] = [
        await get("GET /poll"),
        await get("GET /history", { limit: 1000 }),
        await get("GET /sse"),
      ];
      expect("poll", outcome(polled.status));
      expect("history", outcome(past.status));
      // A browser gives up on any status but 200, so an expiry is told in the stream.
      expect("SSE", events.body?.reason === "token_expired" ? 401 : outcome(events.status));
      if (this.tickets[caller]) {
        expect("ticket", outcome((await get("GET /poll", { ticket: this.tickets[caller] }, "anonymous")).status));
      }
      const { status, frames } = await this.#subscribe(caller, stream, local);
      expect("WebSocket", outcome(status));
      keep([...frames, ...(polled.body.frames ?? []), ...(past.body.events ?? [])]);
      if (wanted === OK) keep((await get("GET /poll", { cursor: "nonsense" })).body.frames);
    }
    for (const frame of received) this.#note(stream, this.documents.judgeFrame(JSON.parse(frame), address));
    this.walked.add(address);
  }

  /** Signs in by frame, subscribes, resumes and leaves. Returns the frames, and the status that they amount to. */
  async #subscribe(caller, stream, local) {
    const socket = new WebSocket(`${this.url.replace("http", "ws")}/ws`, {
      headers: this.#headers("anonymous", local),
    });
    const [messages, frames] = [on(socket, "message", { close: ["close"] }), []];
    await once(socket, "open");
    const ask = async (frame) => {
      socket.send(JSON.stringify({ ...frame, id: frame.type }));
      while (frames.at(-1)?.id !== frame.type) frames.push(JSON.parse((await messages.next()).value[0]));
      return frames.at(-1);
    };
    let { status } = this.tokens[caller] ? await ask({ type: "auth", token: this.tokens[caller] }) : { status: 200 };
    if (status === 200) {
      const { type, code, cursor } = await ask({ type: "subscribe", stream });
      if (type !== "subscribed") status = STATUS_OF[code] ?? code;
      await ask({ type: "unsubscribe", stream });
      await ask({ type: "subscribe", stream, cursor });
      await ask({ type: "unsubscribe", stream });
      await ask({ type: "ping" });
    }
    socket.terminate();
    return { status, frames };
  }
}

const mediaType = (header) => header?.split(";")[0];

/** The body of an event stream is its first `data:`. */
async function request(url, options) {
  const response = await fetch(url, options);
  const [status, type] = [response.status, mediaType(response.headers.get("content-type"))];
  if (type !== "text/event-stream") {
    const body = await response.text();
    if (type !== "application/json") return { status, type, body };
    // Without a body, a Durable Stream's `Content-Type` is that of the stream.
    return body ? { status, type, body: JSON.parse(body) } : { status };
  }
  let text = "";
  for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
    const [, data] = (text += piece).match(/^data: (.*)\n/m) ?? [];
    if (data) return { status, type, body: JSON.parse(data) };
  }
  return assert.fail(`${url} ended without an event`);
}

function upgrade(url, headers) {
  const socket = new WebSocket(url.replace("http", "ws"), { headers });
  return new Promise((resolve, reject) => {
    socket.on("error", reject);
    socket.on("open", () => {
      socket.terminate();
      resolve({ status: 101 });
    });
    socket.on("unexpected-response", async (_, response) => {
      const body = JSON.parse(Buffer.concat(await response.toArray()));
      resolve({ status: response.statusCode, type: mediaType(response.headers["content-type"]), body });
    });
  });
}
