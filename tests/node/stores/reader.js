// The questions that are put to a hub when its store is recorded, and again by every later version.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";

import { FROM_AFAR } from "../walk/walker.js";

export class Reader {
  constructor(url, tokens) {
    Object.assign(this, { url, tokens });
  }

  /** `as` names one of the tokens, and `key` is an idempotency key. A request with a body is a POST. */
  async ask({ as, path, body, key, local }) {
    const headers = {
      ...(!local && FROM_AFAR),
      ...(as && { authorization: `Bearer ${this.tokens[as]}` }),
      ...(key && { "idempotency-key": key }),
    };
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    return { status: response.status, body: await response.json() };
  }

  /** The body of an answer that must be a success. */
  async read(request) {
    const { status, body } = await this.ask(request);
    assert.ok(status < 300, `${request.path} as ${request.as}: ${status} ${JSON.stringify(body)}`);
    return body;
  }

  #stream(route, { as, stream }, query) {
    return this.read({ as, path: `/${route}?${new URLSearchParams({ stream, ...query })}` });
  }

  /** Every event that is kept, oldest first, by paging back. */
  async history(view, before) {
    const { events, next } = await this.#stream("history", view, { limit: 50, ...(before && { before }) });
    return [...(next ? await this.history(view, next) : []), ...events.toReversed()];
  }

  /** Every frame that a follower gets who resumes from `cursor`. */
  async resume(view, cursor) {
    const polled = await this.#stream("poll", view, { cursor, wait: 0, limit: 1000 });
    return polled.frames.length > 0 ? [...polled.frames, ...(await this.resume(view, polled.cursor))] : [];
  }

  /** The SHA-256 of a file of the workspace. */
  async download({ as, file_id }) {
    const { download_url } = await this.read({ as, path: "/api/v1/workspace/tools/fetch_file", body: { file_id } });
    const bytes = await (await fetch(download_url)).arrayBuffer();
    return createHash("sha256").update(Buffer.from(bytes)).digest("hex");
  }
}
