// Keeps overlapping writes to one channel in the order made, by starting each when the one before has ended.

export class WriteOrder {
  /** @type {Map<string, Promise<unknown>>} By channel: resolves when all of its writes so far have ended. */
  #tails = new Map();

  /**
   * Runs `write` after every earlier one to any of `channels`.
   * @template T
   * @param {string[]} channels
   * @param {() => Promise<T>} write
   */
  run(channels, write) {
    const outcome = Promise.all(channels.map((channel) => this.#tails.get(channel))).then(write);
    const tail = Promise.allSettled([outcome]).then(() => {
      for (const channel of channels) if (this.#tails.get(channel) === tail) this.#tails.delete(channel);
    });
    for (const channel of channels) this.#tails.set(channel, tail);
    return outcome;
  }
}
