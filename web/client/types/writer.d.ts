import { Scope } from "./scope.js";
import type { Produce } from "./producer.js";
import type { StreamTextOptions, TextWriter } from "./types.js";
export declare class Writer {
    #private;
    /**
     * @param {Scope} scope
     * @param {Produce} produce
     * @param {StreamTextOptions} options
     */
    constructor(scope: Scope, produce: Produce, { key, leaseSeconds }: StreamTextOptions);
    /**
     * Resolves only if the entry has ended as `done`.
     * @template T
     * @param {(writer: TextWriter) => T | Promise<T>} write
     */
    run<T>(write: (writer: TextWriter) => T | Promise<T>): Promise<T>;
}
