import type { Answer, CallOptions, ChannelStore, FollowOptions, Following, Options } from "./types.js";
import type { PresenceControl, Status, StreamEvent, StreamTextOptions, TextWriter } from "./types.js";
export declare class Tidewire {
    #private;
    /**
     * It connects when the first stream is followed.
     * @param {string | URL} [url] The hub's address, with any path prefix. The default is the page's origin.
     * @param {Options} [options]
     */
    constructor(url?: string | URL, options?: Options);
    /**
     * Follows a stream: every event once and in order, or a new snapshot.
     * @template [State=any], [Data=any]
     * @param {string} stream
     * @param {FollowOptions<State, Data>} options
     * @returns {Following & PresenceControl}
     */
    follow<State = any, Data = any>(stream: string, options: FollowOptions<State, Data>): Following & PresenceControl;
    /**
     * A store of a channel's entries and presence, which follows the channel while it has subscribers. The same
     * arguments give the same store, so a component may call this each time that it renders.
     * @template [Data=any], [Presence=any]
     * @param {string} channel
     * @param {{ presence?: Presence }} [options]
     * @returns {ChannelStore<Data, Presence>}
     */
    watch<Data = any, Presence = any>(channel: string, { presence }?: {
        presence?: Presence;
    }): ChannelStore<Data, Presence>;
    /**
     * Streams what `write` appends into one entry, once and in order. The entry ends as `done` when `write` returns,
     * and as `failed` when it throws. After a Stop this rejects with `Cancelled`, without waiting for `write`.
     * @template T
     * @param {string} channel
     * @param {StreamTextOptions} options
     * @param {(writer: TextWriter) => T | Promise<T>} write
     * @returns {Promise<T>} What `write` gave.
     */
    streamText<T>(channel: string, options: StreamTextOptions, write: (writer: TextWriter) => T | Promise<T>): Promise<T>;
    /**
     * Calls a route and gives its answer's body. A write takes effect once, however often it has to be sent, and after
     * this client's earlier writes to the same channel.
     * @template [Body=any]
     * @param {string} method
     * @param {string} path
     * @param {unknown} [body] It is sent as JSON.
     * @param {CallOptions} [options]
     * @returns {Promise<Body>}
     */
    call<Body = any>(method: string, path: string, body?: unknown, options?: CallOptions): Promise<Body>;
    /**
     * The same as `call`, for a caller who needs more of the answer than its body.
     * @template [Body=any]
     * @param {string} method
     * @param {string} path
     * @param {unknown} [body]
     * @param {CallOptions} [options]
     * @returns {Promise<Answer<Body>>}
     */
    request<Body = any>(method: string, path: string, body?: unknown, options?: CallOptions): Promise<Answer<Body>>;
    /**
     * A page of a stream's past, newest first. Pass `next` as `before` until it is null.
     * @template [Data=any]
     * @param {string} stream
     * @param {{ before?: string | null, limit?: number } & CallOptions} [options]
     * @returns {Promise<{ events: StreamEvent<Data>[], next: string | null }>}
     */
    history<Data = any>(stream: string, { before, limit, ...options }?: {
        before?: string | null;
        limit?: number;
    } & CallOptions): Promise<{
        events: StreamEvent<Data>[];
        next: string | null;
    }>;
    /**
     * A ticket for the URL of an `EventSource` of your own. It opens streams for 15 minutes, and no more.
     * @param {CallOptions} [options]
     * @returns {Promise<{ ticket: string, expires_at: string }>}
     */
    ticket(options?: CallOptions): Promise<{
        ticket: string;
        expires_at: string;
    }>;
    /** @returns {Status} */
    get status(): Status;
    /**
     * @param {(status: Status) => unknown} listener It hears each change from now on.
     * @returns {() => void} Stops it.
     */
    onStatus(listener: (status: Status) => unknown): () => void;
    /** Ends every stream without calling `end`, and rejects the calls under way. */
    close(): void;
}
