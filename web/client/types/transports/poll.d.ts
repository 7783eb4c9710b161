import type { Scope } from "../scope.js";
import type { Carry, Context, Frame, Position } from "./link.js";
/** @type {Dial} */
export declare function dialPoll(link: Scope, context: Context, sample: Position): Promise<Carry>;
/**
 * One poll that holds no connection.
 * @param {Scope} scope
 * @param {Context} context
 * @param {Position} position
 * @param {(frame: Frame) => void} deliver
 */
export declare const pollOnce: (scope: Scope, context: Context, position: Position, deliver: (frame: Frame) => void) => Promise<void>;
/**
 * A refusal of the sample stream did come from the hub, and is for that stream alone to hear of.
 * @param {unknown} error
 */
export declare function passRefusal(error: unknown): void;
/**
 * Lets only so many streams hold a connection. A browser has six for a host over HTTP/1.1, and with all of
 * them held, calls and pages would hang. The other streams poll without waiting, until one is free.
 * @param {Context} context
 * @param {Carry} hold
 * @returns {Carry}
 */
export declare function rationed(context: Context, hold: Carry): Carry;
