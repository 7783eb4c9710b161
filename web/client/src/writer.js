// Streams text into one entry, and ends that entry however the text ends.
//
// `append` only gathers. One loop sends what has gathered, so there is never more than one write under way.

import { Cancelled, TidewireError } from "./error.js";
import { Scope } from "./scope.js";

/** @import { Produce } from "./producer.js" */
/** @import { StreamTextOptions, TextWriter } from "./types.js" */

const GATHER_FOR = 40;
/** Only a write learns of a Stop or renews the lease, so an empty one is made this often. */
const LONGEST_SILENCE = 1000;
/** The unsent characters at which `append` waits for the hub. */
const MOST_GATHERED = 64 * 1024;
/** How long an error is held up for its entry to end. After that, the lease ends it. */
const FAIL_WITHIN = 5000;

export class Writer {
  #produce;
  #key;
  #leaseSeconds;
  #gathered = "";
  #scope;
  /** Closes, with the cause, when the hub takes no more text. */
  #writable;
  /** Closes when no more text will be gathered. */
  #gathering;
  /** Closes when the next write has some text. */
  #silent;
  /** Closes when what has gathered is on its way. */
  #unsent;

  /**
   * @param {Scope} scope
   * @param {Produce} produce
   * @param {StreamTextOptions} options
   */
  constructor(scope, produce, { key, leaseSeconds = 60 }) {
    this.#produce = produce;
    this.#key = key;
    this.#leaseSeconds = leaseSeconds;
    this.#scope = scope;
    this.#writable = new Scope(scope);
    this.#gathering = new Scope(this.#writable);
    this.#silent = new Scope(this.#gathering);
    this.#unsent = new Scope(this.#gathering);
  }

  /**
   * Resolves only if the entry has ended as `done`.
   * @template T
   * @param {(writer: TextWriter) => T | Promise<T>} write
   */
  async run(write) {
    // The entry is made before there is any text, so that followers can see it and stop it.
    await this.#flush();
    const sending = this.#send().catch((error) => this.#writable.close(error));
    const drain = () => (this.#gathering.close(), sending);
    const aborter = new AbortController();
    /** @param {string} text */
    const append = (text) => mayBeIgnored(this.#gather(text));
    try {
      const result = await this.#writable.run(async () => write({ append, signal: aborter.signal }));
      await drain();
      await this.#writable.run(() => this.#write({ op: "end", status: "done" }));
      return result;
    } catch (error) {
      aborter.abort(error);
      await Promise.race([drain().then(() => this.#fail()), this.#scope.sleep(FAIL_WITHIN)]);
      throw error;
    }
  }

  /** @param {string} text */
  #gather(text) {
    if (typeof text !== "string") throw new TypeError(`append takes a string, not ${typeof text}`);
    if (!this.#gathering.closed && text) {
      this.#gathered += text;
      this.#silent.close();
    }
    return this.#room();
  }

  async #room() {
    if (this.#gathering.closed) throw this.#gathering.reason ?? new TypeError("the text has ended; append before that");
    if (this.#gathered.length >= MOST_GATHERED) await this.#unsent.sleep(Infinity);
  }

  async #send() {
    while (!this.#gathering.closed) {
      await this.#silent.sleep(Math.min(LONGEST_SILENCE, (this.#leaseSeconds * 1000) / 3));
      if (this.#gathered) await this.#gathering.sleep(GATHER_FOR);
      if (!this.#gathering.closed) await this.#flush();
    }
    if (this.#gathered) await this.#flush();
  }

  #flush() {
    const data = this.#gathered;
    this.#gathered = "";
    this.#silent.close();
    this.#unsent.close();
    [this.#silent, this.#unsent] = [new Scope(this.#gathering), new Scope(this.#gathering)];
    return this.#write({ op: "append", data, lease_seconds: this.#leaseSeconds });
  }

  /** If this fails too, the lease ends the entry. The caller hears of the first error. */
  async #fail() {
    if (hasEnded(this.#writable.reason)) return;
    await this.#write({ op: "end", status: "failed" }).catch(() => {});
  }

  /** @param {object} change */
  async #write(change) {
    try {
      await this.#produce({ key: this.#key, ...change });
    } catch (error) {
      throw hasEnded(error) && error.details.status === "cancelled" ? new Cancelled(error) : error;
    }
  }
}

/**
 * @param {unknown} error
 * @returns {error is TidewireError}
 */
const hasEnded = (error) => error instanceof TidewireError && error.code === "entry_ended";

/**
 * An SDK's `on("text", append)` awaits nothing, and a Stop must not end that process as an unhandled rejection.
 * @param {Promise<void>} promise
 */
function mayBeIgnored(promise) {
  promise.catch(() => {});
  return promise;
}
