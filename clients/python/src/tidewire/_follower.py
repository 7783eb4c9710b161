"""One stream as its user follows it, across connections.

Nothing is queued: the connection is read only when the user asks for the next update. A slow reader so pushes back on
the hub, and one that the hub drops for it resumes from its cursor.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator

from ._errors import TidewireError
from ._http import Frame, Frames, Http
from ._json import encode, without_none
from ._retry import Backoff, is_transient
from ._tokens import Tokens
from ._types import CaughtUp, Event, PresenceRefused, Snapshot, Trimmed, Update

log = logging.getLogger("tidewire")


class Follower:
    def __init__(
        self, http: Http, tokens: Tokens, stream: str, cursor: str | None, max_replay: int | None, presence: object
    ) -> None:
        self.stream = stream
        self._http = http
        self._tokens = tokens
        self._cursor = cursor
        self._max_replay = max_replay
        self._presence = None if presence is None else encode(presence).decode()
        self._caught_up = False
        self._presence_refusal: str | None = None
        self._backoff = Backoff()

    def keep_presence(self, data: object) -> None:
        """Says what later connections are present with, if this follower is present at all."""
        if self._presence is not None:
            self._presence = encode(data).decode()

    async def updates(self) -> AsyncGenerator[Update, None]:
        while True:
            try:
                opening, frames = await self._tokens.use(self._connect)
                renewing = asyncio.create_task(self._tokens.keep_fresh())
                try:
                    for update in self._take(opening):
                        yield update
                    async for frame in frames:
                        for update in self._take(frame):
                            yield update
                finally:
                    renewing.cancel()
                    await frames.aclose()
                # The hub ends a stream when it restarts, and when the token expires or loses its right. The next
                # connection finds out whether that is for good.
                wait = self._backoff.next()
            except TidewireError as error:
                if not self._may_recover(error):
                    raise
                wait = self._backoff.next(error.retry_after)
                log.warning("following %s again in %.1f s: %s", self.stream, wait, error)
            await asyncio.sleep(wait)

    async def _connect(self, token: str) -> tuple[Frame, Frames]:
        """Gives the frame that opens the stream, and the rest. For browsers' sake, some refusals come inside a 200."""
        query = without_none(stream=self.stream, cursor=self._cursor, max_replay=self._max_replay)
        frames = self._http.frames(query | without_none(presence=self._presence), token)
        try:
            async for frame in frames:
                match frame["type"]:
                    case "subscribed" | "resync_required":
                        return frame, frames
                    case "unsubscribed":
                        raise TidewireError(frame["reason"], "the hub no longer takes the token", status=401)
                    case "error":
                        raise _error_in(frame)
            raise TidewireError("unreachable", "the stream ended before it began")
        except BaseException:
            await frames.aclose()
            raise

    def _may_recover(self, error: TidewireError) -> bool:
        if error.code in ("token_expired", "token_unavailable"):
            return self._tokens.renewable
        # A proxy answers all sorts of things while the hub is away. At the start, that is more likely a wrong URL.
        from_proxy = error.code == "bad_answer" or error.code.startswith("http_")
        return is_transient(error) or (from_proxy and self._caught_up)

    def _take(self, frame: Frame) -> Iterator[Update]:
        self._cursor = frame.get("cursor", self._cursor)
        match frame:
            case {"type": "event"}:
                self._backoff.reset()
                yield Event.from_json(frame)
            case {"type": "subscribed", "snapshot": state, "cursor": cursor}:
                yield Snapshot(state, cursor)
                yield from self._catch_up(cursor)
            case {"type": "subscribed", "trimmed": True}:
                yield Trimmed()
            case {"type": "caught_up", "cursor": cursor}:
                yield from self._catch_up(cursor)
            case {"type": "resync_required", "snapshot": state, "cursor": cursor, "reason": reason}:
                # The next connection would otherwise join again, and so bring the channel back.
                if self._caught_up and reason in ("deleted", "expired"):
                    self._presence = None
                yield Snapshot(state, cursor, reason)
            case {"type": "error", "code": code} if self._presence is not None:
                # Every connection repeats the refusal.
                if code != self._presence_refusal:
                    self._presence_refusal = code
                    yield PresenceRefused(TidewireError(code, frame["message"]))
            case {"type": "error"}:
                raise _error_in(frame)

    def _catch_up(self, cursor: str) -> Iterator[CaughtUp]:
        self._backoff.reset()
        if not self._caught_up:
            self._caught_up = True
            yield CaughtUp(cursor)


def _error_in(frame: Frame) -> TidewireError:
    """A stream that is refused for good gets an HTTP error, so such a frame always says to come back later."""
    return TidewireError(frame["code"], frame["message"], status=503, retry_after=frame.get("retry_after_seconds"))
