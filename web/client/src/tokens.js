// The current token, and when to ask for the next.

import { SignedOut, TidewireError, isUnauthorized } from "./error.js";
import { Watchdog } from "./time.js";

/** @import { Scope } from "./scope.js" */
/** @import { Options } from "./types.js" */

/** The share of a JWT's life after which the next is asked for. */
const RENEW_AFTER = 0.75;
const SHORTEST_USE = 1000;
const SOURCE_TIMEOUT = 30_000;

export class Tokens {
  /** When a JWT is due for renewal, by `Date.now`. */
  renewAt = Infinity;
  #scope;
  #source;
  /** @type {string | undefined} An empty one stands for no token. */
  #current;
  /** @type {Promise<string> | undefined} */
  #asking;

  /**
   * @param {Scope} scope
   * @param {Options["token"]} source
   */
  constructor(scope, source) {
    this.#scope = scope;
    this.#source = typeof source === "function" ? source : undefined;
    this.#current = typeof source === "function" ? undefined : clean(source);
  }

  async current() {
    const held = this.#current;
    if (held === undefined) return this.#ask();
    if (Date.now() < this.renewAt) return held;
    return this.#ask().catch((error) => {
      if (error instanceof SignedOut) throw error;
      // The old token has some life left, and the hub will say when it has none.
      return held;
    });
  }

  /**
   * Runs `attempt` with the current token. If the hub refuses that, it runs once more with a new one.
   * @template T
   * @param {(token: string) => Promise<T>} attempt
   * @param {(error: TidewireError) => boolean} [blamesToken] Which refusals a new token may mend.
   */
  async use(attempt, blamesToken = isUnauthorized) {
    const token = await this.current();
    try {
      return await attempt(token);
    } catch (error) {
      if (!this.#source || !(error instanceof TidewireError) || !blamesToken(error)) throw error;
      const isReplaced = this.#current !== token;
      // A token that only lacks one right goes on serving the others meanwhile.
      if (!isReplaced && isUnauthorized(error)) this.#current = undefined;
      const next = await (isReplaced ? this.current() : this.#ask());
      if (next === token) throw error;
      return attempt(next);
    }
  }

  /**
   * Whether a later token may mend this, although the source has just given one that did not.
   * @param {TidewireError} error
   */
  mayMend(error) {
    return this.#source !== undefined && error.code === "token_expired";
  }

  #ask() {
    this.#asking ??= this.#scope
      .run(async (scope) => {
        void new Watchdog(scope, SOURCE_TIMEOUT);
        return clean(await this.#source?.());
      })
      .then(
        (token) => {
          const life = Number(claims(token).exp) * 1000 - Date.now();
          // A token that seems dead on arrival shows that this machine's clock is no guide.
          this.renewAt = life > 0 ? Date.now() + Math.max(life * RENEW_AFTER, SHORTEST_USE) : Infinity;
          return (this.#current = token);
        },
        (cause) => {
          if (cause instanceof SignedOut) {
            this.#current = undefined;
            throw cause;
          }
          throw new TidewireError("token_unavailable", `the token function failed: ${cause}`, { cause });
        },
      )
      .finally(() => (this.#asking = undefined));
    return this.#asking;
  }
}

/** @param {unknown} token */
function clean(token) {
  const text = token ?? "";
  if (typeof text === "string" && /^[ -~]*$/.test(text.trim())) return text.trim();
  throw new TypeError("a token must be a string of printable ASCII; copy it again");
}

/**
 * What a JWT says of itself, unverified. Any other token says nothing.
 * @param {string} token
 * @returns {{ exp?: unknown, sub?: unknown }}
 */
function claims(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))) ?? {};
  } catch {
    return {};
  }
}

/**
 * Whether the hub files the idempotency keys of both tokens together.
 * @param {string} one
 * @param {string} other
 */
export function shareKeys(one, other) {
  const { sub } = claims(one);
  return one === other || (sub !== undefined && sub === claims(other).sub);
}
