/** @template {object} T */
export declare class WeakCache<T extends object> {
    #private;
    /**
     * @param {string} key
     * @param {() => T} make
     */
    get(key: string, make: () => T): T;
}
