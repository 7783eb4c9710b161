// One object for each key, for as long as anyone else holds it.

/** @template {object} T */
export class WeakCache {
  /** @type {Map<string, WeakRef<T>>} */
  #held = new Map();
  /** @type {FinalizationRegistry<string> | undefined} Made late, so that a runtime without one can still call. */
  #forget;

  /**
   * @param {string} key
   * @param {() => T} make
   */
  get(key, make) {
    const held = this.#held.get(key)?.deref();
    if (held) return held;
    const made = make();
    this.#held.set(key, new WeakRef(made));
    this.#forget ??= new FinalizationRegistry((gone) => this.#held.get(gone)?.deref() || this.#held.delete(gone));
    this.#forget.register(made, key);
    return made;
  }
}
