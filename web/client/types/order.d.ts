export declare class WriteOrder {
    #private;
    /**
     * Runs `write` after every earlier one to any of `channels`.
     * @template T
     * @param {string[]} channels
     * @param {() => Promise<T>} write
     */
    run<T>(channels: string[], write: () => Promise<T>): Promise<T>;
}
