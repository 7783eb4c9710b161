// Lifetimes. Every timer, request and socket belongs to a scope, and ends when that or one above it closes.
//
// `AbortSignal.any` would do, but Node keeps what it joins for as long as the longest signal lives.

/** `setTimeout` takes anything longer as zero. */
const LONGEST_TIMER = 2 ** 31 - 1;

export class Scope {
  closed = false;
  /** @type {unknown} */
  reason;
  /** @type {Set<(reason: unknown) => void>} */
  #cleanups = new Set();

  /** @param {Scope[]} parents It closes with the first of them. */
  constructor(...parents) {
    for (const parent of parents) this.onClose(parent.onClose((reason) => this.close(reason)));
  }

  /** @param {unknown} [reason] What all that waits in it is rejected with. */
  close(reason) {
    if (this.closed) return;
    this.closed = true;
    this.reason = reason;
    for (const cleanup of this.#cleanups) cleanup(reason);
    this.#cleanups.clear();
  }

  /**
   * @param {(reason: unknown) => void} cleanup It runs at once if the scope is already closed.
   * @returns {() => void} Takes it back.
   */
  onClose(cleanup) {
    if (this.closed) cleanup(this.reason);
    else this.#cleanups.add(cleanup);
    return () => void this.#cleanups.delete(cleanup);
  }

  /**
   * Runs `work` in a scope that closes after it. If that closes first, it rejects without waiting.
   * @template T
   * @param {(scope: Scope) => Promise<T>} work
   * @returns {Promise<T>}
   */
  async run(work) {
    const scope = new Scope(this);
    try {
      return await new Promise((resolve, reject) => {
        scope.onClose(reject);
        if (!scope.closed) work(scope).then(resolve, reject);
      });
    } finally {
      scope.close();
    }
  }

  /**
   * @param {number} ms
   * @returns {Promise<void>} Resolves early if the scope closes.
   */
  sleep(ms) {
    return new Promise((resolve) => {
      const scope = new Scope(this);
      const timer = setTimeout(() => scope.close(), Math.max(0, Math.min(ms, LONGEST_TIMER)));
      scope.onClose(() => resolve(clearTimeout(timer)));
    });
  }
}
