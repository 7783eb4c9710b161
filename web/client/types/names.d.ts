/** @param {string} channel Its name, or its stream. */
export declare function nameOf(channel: string): string;
/** @param {string} channel */
export declare const streamOf: (channel: string) => string;
/** @param {string} channel */
export declare const pathOf: (channel: string) => string;
/**
 * The names of the channels that a request is about.
 * @param {string} path
 * @param {unknown} body
 * @returns {string[]}
 */
export declare function channelsIn(path: string, body: unknown): string[];
