import type { Scope } from "../scope.js";
import type { Context, Position } from "./link.js";
/** @type {Dial} */
export declare function dialSse(link: Scope, context: Context, sample: Position): Promise<import("./link.js").Carry>;
