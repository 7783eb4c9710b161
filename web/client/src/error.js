// What can go wrong, and whether trying again can help.

export class TidewireError extends Error {
  /** @override */
  name = "TidewireError";
  /** A write was sent and never answered, so it may or may not be stored. */
  inDoubt = false;

  /**
   * @param {string} code
   * @param {string} message
   * @param {{ status?: number, body?: any, retryAfter?: number, cause?: unknown }} [details]
   */
  constructor(code, message, { status = 0, body, retryAfter, cause } = {}) {
    super(message, cause === undefined ? {} : { cause });
    /** A stable name to branch on. */
    this.code = code;
    /** The HTTP status, or 0 if there was no answer. */
    this.status = status;
    /** The answer, parsed if it was JSON. */
    this.body = body;
    /** The seconds that the hub asked to be left alone for. */
    this.retryAfter = retryAfter;
    /** @type {Record<string, any>} What its code adds, such as the `cursor` of `cursor_moved`. */
    this.details = detailsIn(body);
  }
}

/** A token function throws it to say that no token will come, which ends the retries. */
export class SignedOut extends TidewireError {
  /** @override */
  name = "SignedOut";

  constructor(message = "the user is signed out") {
    super("signed_out", message);
  }
}

/** Someone has pressed Stop on the entry that `streamText` was writing. */
export class Cancelled extends TidewireError {
  /** @override */
  name = "Cancelled";

  /** @param {TidewireError} refused The hub's `entry_ended`. */
  constructor({ code, message, status, body }) {
    super(code, message, { status, body });
  }
}

/** @param {any} body */
function detailsIn(body) {
  const fields = typeof body?.error === "object" ? Object.entries(body.error ?? {}) : [];
  return Object.fromEntries(fields.filter(([name]) => name !== "code" && name !== "message"));
}

/**
 * Reads an error in the shape of any venue: `{error: {code, message}}`, `{error, code}` or `{detail}`.
 * @param {number} status
 * @param {any} body
 * @param {number} [retryAfter]
 */
export function refusal(status, body, retryAfter) {
  const code = firstText(body?.error?.code, body?.code) ?? `http_${status}`;
  const detail = Array.isArray(body?.detail) ? body.detail.map(fieldProblem).join("; ") : body?.detail;
  const message = firstText(body?.error?.message, body?.error, detail) ?? `the answer was HTTP ${status}`;
  return new TidewireError(code, message, { status, body, retryAfter });
}

/** @param {unknown[]} values */
const firstText = (...values) => values.filter((value) => typeof value === "string").find(Boolean);

/** @param {any} problem */
const fieldProblem = (problem) => [problem?.loc?.at?.(-1), problem?.msg].filter(Boolean).join(": ");

/**
 * The way to the hub failed, with no word from the hub itself.
 * @param {string} why
 * @param {ConstructorParameters<typeof TidewireError>[2]} [details]
 */
export const unreachable = (why, details) => new TidewireError("unreachable", why, details);

/** @param {TidewireError} error */
export const isLost = ({ code }) => code === "unreachable" || code === "timeout";

/** @param {TidewireError} error */
export const isUnauthorized = ({ status }) => status === 401;

/** @param {TidewireError} error */
export const isForbidden = ({ code }) => code === "forbidden";

/**
 * The hub or the token function said no, and would say so again.
 * @param {TidewireError} error
 */
export const isFinal = (error) =>
  error.code === "signed_out" ||
  (!isLost(error) && error.status >= 400 && error.status < 500 && error.retryAfter === undefined);

/**
 * Gives a type to what was caught. Anything but our own error means that the path mangled a frame.
 * @param {unknown} cause
 */
export const fault = (cause) =>
  cause instanceof TidewireError ? cause : unreachable(`cannot understand the hub: ${cause}`, { cause });
