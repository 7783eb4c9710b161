export declare class Scope {
    #private;
    closed: boolean;
    /** @type {unknown} */
    reason: unknown;
    /** @param {Scope[]} parents It closes with the first of them. */
    constructor(...parents: Scope[]);
    /** @param {unknown} [reason] What all that waits in it is rejected with. */
    close(reason?: unknown): void;
    /**
     * @param {(reason: unknown) => void} cleanup It runs at once if the scope is already closed.
     * @returns {() => void} Takes it back.
     */
    onClose(cleanup: (reason: unknown) => void): () => void;
    /**
     * Runs `work` in a scope that closes after it. If that closes first, it rejects without waiting.
     * @template T
     * @param {(scope: Scope) => Promise<T>} work
     * @returns {Promise<T>}
     */
    run<T>(work: (scope: Scope) => Promise<T>): Promise<T>;
    /**
     * @param {number} ms
     * @returns {Promise<void>} Resolves early if the scope closes.
     */
    sleep(ms: number): Promise<void>;
}
