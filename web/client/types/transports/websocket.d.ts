import type { Scope } from "../scope.js";
import type { Carry, Context } from "./link.js";
/**
 * @param {Scope} link
 * @param {Context} context
 * @returns {Promise<Carry>}
 */
export declare function dialWebSocket(link: Scope, context: Context): Promise<Carry>;
