"""Numbered writes to one channel, which the hub stores once, in order, and never in a channel made anew."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from ._calls import Calls
from ._errors import ChannelGone, TidewireError
from ._http import Request
from ._json import encode
from ._names import path_of
from ._types import NewEvent


class Producer:
    def __init__(self, calls: Calls, channel: str, identity: str, epoch: int) -> None:
        self._calls = calls
        self._channel = channel
        self._headers = {"Producer-Id": identity, "Producer-Epoch": str(epoch)}
        self._seq = 0

    async def write(self, event: NewEvent) -> None:
        """The caller waits for each write before it makes the next."""
        headers = self._headers | {"Producer-Seq": str(self._seq)}
        request = Request("POST", f"{path_of(self._channel)}/events", headers=headers, body=encode(event))
        try:
            await self._calls.write(request, [self._channel])
        except TidewireError as error:
            if error.code != "sequence_gap":
                raise
            message = f"{self._channel} was deleted, expired or restored, or a token without a `sub` was renewed"
            raise ChannelGone(error.code, message, status=error.status, details=error.details) from error
        self._seq += 1


class Producers:
    """Lends each id again under a new epoch, since a channel remembers only 1,000 ids for a caller."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._idle: list[tuple[str, int]] = []

    @contextmanager
    def lend(self, channel: str) -> Iterator[Producer]:
        identity, epoch = self._idle.pop() if self._idle else (uuid4().hex, 0)
        try:
            yield Producer(self._calls, channel, identity, epoch)
        finally:
            self._idle.append((identity, epoch + 1))
