// Which transport to use: down a rung when the path blocks one, and up again when it no longer does.

import { fault, isLost } from "./error.js";
import { Scope } from "./scope.js";
import { Backoff } from "./time.js";
import { dialPoll } from "./transports/poll.js";
import { dialSse } from "./transports/sse.js";
import { dialWebSocket } from "./transports/websocket.js";

/** @import { TidewireError } from "./error.js" */
/** @import { Carry, Context, Dial, Position } from "./transports/link.js" */
/** @import { Transport } from "./types.js" */

/** @typedef {{ transport: Transport, scope: Scope, carry: Carry, since: number }} Link */

/** @type {Record<Transport, Dial>} */
export const DIALS = { websocket: dialWebSocket, sse: dialSse, poll: dialPoll };

/** What lasts this long has worked, and its end starts the back-off afresh. */
export const STEADY = 5000;
/** The same for a link that went silent, which takes up to a minute to notice. */
const STEADY_BEFORE_SILENCE = 180_000;
/** So many links in a row that open and then fail show a path that does not let them live. */
const STRIKES = 3;

export class Ladder {
  #context;
  #transports;
  #sample;
  #rung = 0;
  #strikes = 0;
  #climbs;
  #climbAt = 0;

  /**
   * @param {Context} context
   * @param {Transport[]} transports
   * @param {() => Position} sample
   */
  constructor(context, transports, sample) {
    this.#context = context;
    this.#transports = transports;
    this.#sample = sample;
    this.#climbs = new Backoff(context.timing.upgrade, 10 * context.timing.upgrade);
  }

  /**
   * Opens the best link that the path allows, or throws if the hub is away.
   *
   * A browser does not say why a connection failed. So a transport counts as blocked only when it fails
   * between two plain requests that the hub did answer.
   * @param {Scope} scope
   */
  async connect(scope) {
    try {
      for (let hubAnswered = false; ; hubAnswered = true) {
        try {
          return await this.#dial(scope, this.#transports[this.#rung]);
        } catch (error) {
          if (!isLost(fault(error)) || this.#rung === this.#transports.length - 1) throw error;
        }
        (await this.#dial(scope, "poll")).scope.close();
        if (hubAnswered) this.#stepDown();
      }
    } catch (error) {
      this.#strikes = 0;
      throw error;
    }
  }

  /**
   * Tries the better transports now and then, beside `link`, and resolves with the first that opens.
   * @param {Scope} scope
   * @param {Link} link
   * @returns {Promise<Link | undefined>} Nothing, once `link` has closed.
   */
  async climb(scope, link) {
    for (;;) {
      await link.scope.sleep(this.#rung === 0 ? Infinity : this.#climbAt - Date.now());
      for (const [rung, transport] of this.#transports.slice(0, this.#rung).entries()) {
        if (link.scope.closed) break;
        const better = await this.#dial(scope, transport, link.scope).catch(() => undefined);
        if (!better) continue;
        [this.#rung, this.#strikes, this.#climbAt] = [rung, 0, Date.now() + this.#climbs.next()];
        return better;
      }
      if (link.scope.closed) return undefined;
      this.#climbAt = Date.now() + this.#climbs.next();
    }
  }

  /**
   * @param {Link} link
   * @param {TidewireError} error
   */
  failed(link, error) {
    const steady = Date.now() - link.since >= (error.code === "timeout" ? STEADY_BEFORE_SILENCE : STEADY);
    if (steady && this.#rung === 0) this.#climbs.reset();
    this.#strikes = isLost(error) && !steady ? this.#strikes + 1 : 0;
    if (this.#strikes >= STRIKES && this.#rung < this.#transports.length - 1) this.#stepDown();
  }

  #stepDown() {
    if (this.#rung === 0) this.#climbAt = Date.now() + this.#climbs.next();
    this.#rung += 1;
    this.#strikes = 0;
  }

  /**
   * @param {Scope} parent
   * @param {Transport} transport
   * @param {Scope} [wanted] The attempt is given up if this closes.
   * @returns {Promise<Link>}
   */
  async #dial(parent, transport, wanted = parent) {
    const scope = new Scope(parent);
    const release = wanted.onClose((reason) => scope.close(reason));
    try {
      const carry = await scope.run(() => DIALS[transport](scope, this.#context, this.#sample()));
      return { transport, scope, carry, since: Date.now() };
    } catch (error) {
      scope.close(error);
      throw error;
    } finally {
      release();
    }
  }
}
