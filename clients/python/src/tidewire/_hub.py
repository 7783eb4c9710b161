"""The async client: a method for each thing that a backend or a follower does."""

import logging
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import datetime
from typing import Any, Self, Unpack

from ._calls import Calls
from ._errors import TidewireError, client_closed, refusal
from ._follower import Follower
from ._http import Http, Request
from ._json import encode, without_none
from ._names import path_of, segment, stream_of
from ._producer import Producers
from ._state import ChannelState
from ._tokens import Tokens, TokenSource
from ._types import AddressedEvent, ChannelInfo, Event, Grants, NewEvent, PresenceRefused, Snapshot, Update
from ._writer import AsyncTextWriter

log = logging.getLogger("tidewire")


class AsyncHub:
    """A client for the hub at `url`. It belongs to one event loop, and its tokens to one user."""

    def __init__(
        self, url: str, *, token: TokenSource | None = None, retry_for: float = 60, tls: ssl.SSLContext | None = None
    ) -> None:
        self._tokens = Tokens(token)
        self._http = Http(url, tls)
        self._calls = Calls(self._http, self._tokens, retry_for)
        self._producers = Producers(self._calls)
        self._followers: dict[Follower, AsyncGenerator[Update, None]] = {}

    def __repr__(self) -> str:
        return f"AsyncHub({self._http.url!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Closes every connection. Streams and calls that are under way fail with the code `closed`."""
        await self._http.close()
        # The loop would close what is left all at once, and complain of generators that are closing each other.
        for updates in list(self._followers.values()):
            # One that a task is waiting on refuses, and ends with its connection.
            with suppress(RuntimeError):
                await updates.aclose()

    # Reading

    async def follow(
        self, stream: str, *, cursor: str | None = None, max_replay: int | None = None, presence: object = None
    ) -> AsyncGenerator[Update, None]:
        """Gives every event of a stream such as `channel:news` once and in order, or a snapshot in their place."""
        follower = Follower(self._http, self._tokens, stream, cursor, max_replay, presence)
        self._followers[follower] = follower.updates()
        try:
            async with aclosing(self._followers[follower]) as updates:
                async for update in updates:
                    yield update
            raise client_closed()
        finally:
            del self._followers[follower]

    async def watch(self, channel: str, *, presence: object = None) -> AsyncGenerator[ChannelState, None]:
        """Gives the channel's state now and after each event. The state is changed in place."""
        async with aclosing(self.follow(stream_of(channel), presence=presence)) as updates:
            async for update in updates:
                match update:
                    case Snapshot():
                        state = ChannelState.from_snapshot(update)
                        yield state
                    case Event():
                        state.apply(update)
                        yield state
                    case PresenceRefused(error):
                        log.warning("watching %s without presence: %s", channel, error)

    async def state(self, channel: str) -> ChannelState:
        """Gives the channel's entries and presence as they are now."""
        answer = await self._calls.read(Request("GET", "/poll", {"stream": stream_of(channel)}))
        subscribed = answer["frames"][0]
        return ChannelState.from_snapshot(Snapshot(subscribed["snapshot"], subscribed["cursor"]))

    async def history(self, stream: str, *, before: str | None = None) -> AsyncGenerator[Event, None]:
        """Gives the events that are still kept, newest first."""
        while True:
            page = await self._calls.read(Request("GET", "/history", without_none(stream=stream, before=before)))
            for event in page["events"]:
                yield Event.from_json(event)
            if (before := page["next"]) is None:
                return

    # Writing

    async def publish(
        self,
        channel: str,
        data: object,
        *,
        name: str = "message",
        if_cursor: str | None = None,
        idempotency_key: str | None = None,
    ) -> str:
        """Stores one event, and gives its cursor."""
        event = NewEvent(name=name, data=data)
        return await self.publish_batch(channel, [event], if_cursor=if_cursor, idempotency_key=idempotency_key)

    async def publish_batch(
        self,
        channel: str,
        events: Iterable[NewEvent],
        *,
        if_cursor: str | None = None,
        idempotency_key: str | None = None,
    ) -> str:
        """Stores up to 1,000 events, all or none, and gives the cursor of the last."""
        query = without_none(if_cursor=if_cursor)
        request = Request("POST", f"{path_of(channel)}/events", query, body=encode(list(events)))
        answer = await self._calls.write(request, [channel], idempotency_key)
        return str(answer["cursor"])

    async def publish_many(
        self, events: Iterable[AddressedEvent], *, idempotency_key: str | None = None
    ) -> list[str | TidewireError]:
        """Stores up to 1,000 events in any channels, each by itself. It gives a cursor or an error for each."""
        events = list(events)
        request = Request("POST", "/api/v1/events", body=encode(events))
        answer = await self._calls.write(request, [event["channel"] for event in events], idempotency_key)
        return [refusal(result["error"]) if "error" in result else result["cursor"] for result in answer["results"]]

    @asynccontextmanager
    async def stream_text(
        self, channel: str, *, key: str, lease_seconds: int = 60, interrupt: bool = True
    ) -> AsyncIterator[AsyncTextWriter]:
        """Streams text into an entry, which ends as `done` with the block, or as `failed` if the block raises.

        After a Stop, `append` raises `Cancelled`. With `interrupt`, a block that waits for something else is
        interrupted as by `asyncio.timeout`, and `Cancelled` is raised from the `async with`.
        """
        with self._producers.lend(channel) as producer:
            writer = AsyncTextWriter(producer, key, lease_seconds)
            async with writer._streaming(interrupt):
                yield writer

    async def set_entry(
        self, channel: str, key: str, data: object, *, lease_seconds: int | None = None, if_cursor: str | None = None
    ) -> str:
        """Makes an entry, or replaces its data. With a lease, the hub removes it after that long without a write."""
        event = NewEvent(key=key, data=data)
        if lease_seconds is not None:
            event["lease_seconds"] = lease_seconds
        return await self.publish_batch(channel, [event], if_cursor=if_cursor)

    async def remove_entry(self, channel: str, key: str) -> str:
        """Removes an entry, so that its key can be used again."""
        return await self.publish_batch(channel, [{"key": key, "op": "remove"}])

    async def cancel_entry(self, channel: str, key: str) -> str:
        """Presses Stop on a streaming entry."""
        return await self.publish_batch(channel, [{"key": key, "op": "end", "status": "cancelled"}])

    async def set_presence(self, channel: str, data: object) -> None:
        """Changes what this client is present with, now and after it reconnects."""
        await self._calls.write(Request("POST", f"{path_of(channel)}/presence", body=encode({"data": data})), [channel])
        for follower in self._followers:
            if follower.stream == stream_of(channel):
                follower.keep_presence(data)

    # Managing

    async def channels(self, prefix: str = "") -> AsyncGenerator[ChannelInfo, None]:
        """Gives the channels whose names start with `prefix`, by name."""
        after = None
        while True:
            page = await self._calls.read(Request("GET", "/api/v1/channels", without_none(prefix=prefix, after=after)))
            for listed in page["channels"]:
                yield ChannelInfo.from_json(listed)
            if (after := page["next"]) is None:
                return

    async def close_channel(self, channel: str, *, reason: str | None = None) -> None:
        """Ends all writing to a channel. Reading goes on."""
        request = Request("POST", f"{path_of(channel)}/close", body=encode({"reason": reason}))
        await self._calls.write(request, [channel])

    async def delete_channel(self, channel: str) -> bool:
        """Deletes a channel, and says whether there was one."""
        answer = await self._calls.write(Request("DELETE", path_of(channel)), [channel])
        return bool(answer["deleted"])

    async def delete_channels(self, prefix: str) -> int:
        """Deletes the channels whose names start with `prefix`, and says how many there were."""
        answer = await self._calls.write(Request("DELETE", "/api/v1/channels", {"prefix": prefix}))
        return int(answer["deleted"])

    async def mint_token(self, *, sub: str | None = None, ttl_seconds: int = 3600, **grants: Unpack[Grants]) -> str:
        """Has the hub sign a channel token. `sign_token` does the same without a request."""
        answer = await self.call("POST", "/api/v1/channel-tokens", {"sub": sub, "ttl_seconds": ttl_seconds, **grants})
        return str(answer["token"])

    async def revoke(self, sub: str, *, issued_before: datetime | None = None) -> None:
        """Refuses a user's tokens: all of them, or those made before a time."""
        before = issued_before.timestamp() if issued_before else None
        await self.call("POST", "/api/v1/revocations", {"sub": sub, "issued_before": before})

    async def lift_revocation(self, sub: str) -> None:
        """Accepts a user's tokens again."""
        await self.call("DELETE", f"/api/v1/revocations/{segment(sub)}")

    async def call(self, method: str, path: str, body: object = None, *, query: Mapping[str, Any] | None = None) -> Any:
        """Calls any JSON route with the same retries, but in no order with other writes."""
        if not path.startswith("/"):
            raise ValueError("a path starts with `/`, so that the token goes only to the hub")
        request = Request(method.upper(), path, query or {}, body=None if body is None else encode(body))
        return await (self._calls.read(request) if request.method == "GET" else self._calls.write(request))
