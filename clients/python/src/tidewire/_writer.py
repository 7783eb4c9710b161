"""Streams text into one entry, and ends that entry however the text ends.

`append` only gathers. One task sends what has gathered, so that a caller who is cancelled never cuts a write short.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Literal

import anyio

from ._errors import ChannelGone, EntryEnded, TidewireError
from ._producer import Producer

GATHER_FOR = 0.04
LONGEST_SILENCE = 1.0
"""Only a write learns of a Stop or renews the lease, so an empty one is made this often."""
MOST_GATHERED = 64 * 1024
"""The characters at which `append` waits for the hub."""
INTERRUPT_AFTER = 0.25
"""How long a block has to learn of a Stop from `append`, before it is interrupted."""
FAIL_WITHIN = 5.0
"""How long an exception is held up for its entry to end. After that, the lease ends it."""

log = logging.getLogger("tidewire")


class AsyncTextWriter:
    """What `AsyncHub.stream_text` gives."""

    def __init__(self, producer: Producer, key: str, lease_seconds: int) -> None:
        self._producer = producer
        self._key = key
        self._lease_seconds = lease_seconds
        self._gathered = ""
        self._last_status: Literal["done", "failed"] | None = None
        self._has_work = asyncio.Event()
        self._has_room = asyncio.Event()
        self._stopped: asyncio.Future[TidewireError] = asyncio.get_running_loop().create_future()
        self._stop_was_raised = False
        self._interruption: asyncio.Timeout | None = None

    async def append(self, text: str) -> None:
        """Adds to the entry's text. It raises `Cancelled` once the user has pressed Stop."""
        # Even a model that never waits must let the sender run.
        await asyncio.sleep(0)
        while len(self._gathered) >= MOST_GATHERED and not self._stopped.done():
            self._has_room.clear()
            await self._has_room.wait()
        if self._stopped.done():
            self._stop_was_raised = True
            self._interrupt_at(None)
            raise self._stopped.result()
        if self._last_status:
            raise RuntimeError("cannot append after the end of the `with` block")
        if text:
            self._gathered += text
            self._has_work.set()

    async def stopped(self) -> TidewireError:
        """Waits until the entry can take no more text, and gives the error that `append` would raise."""
        return await asyncio.shield(self._stopped)

    @asynccontextmanager
    async def _streaming(self, interrupt: bool) -> AsyncIterator[None]:
        # The entry is made before there is any text, so that followers can see it and stop it.
        await self._write("")
        sender = asyncio.create_task(self._send())
        try:
            async with self._interruptible(interrupt):
                yield
        except BaseException:
            await self._fail(sender)
            raise
        self._finish("done")
        await sender
        if self._stopped.done() and not self._stop_was_raised:
            raise self._stopped.result()

    @asynccontextmanager
    async def _interruptible(self, interrupt: bool) -> AsyncIterator[None]:
        """A timeout with no deadline, until a Stop gives it one."""
        timeout = asyncio.timeout(None)
        try:
            async with timeout:
                self._interruption = timeout if interrupt else None
                yield
        except TimeoutError:
            if not timeout.expired():
                raise
        else:
            return
        finally:
            self._interruption = None
        raise self._stopped.result()

    def _interrupt_at(self, when: float | None) -> None:
        if self._interruption and not self._interruption.expired():
            self._interruption.reschedule(when)

    def _finish(self, status: Literal["done", "failed"]) -> None:
        self._last_status = status
        self._has_work.set()

    async def _fail(self, sender: asyncio.Task[None]) -> None:
        self._finish("failed")
        # Web frameworks cancel through anyio, which would cancel this wait too.
        with anyio.move_on_after(FAIL_WITHIN, shield=True) as waiting:
            await sender
        if waiting.cancelled_caught:
            log.warning("could not end the entry %r; the hub will when its lease lapses", self._key)

    async def _send(self) -> None:
        try:
            while not self._last_status:
                await self._gather()
                if not self._last_status:
                    await self._write(self._take())
            if self._gathered:
                await self._write(self._take())
            await self._producer.write({"key": self._key, "op": "end", "status": self._last_status})
        except TidewireError as error:
            self._stopped.set_result(error)
            self._has_room.set()
            self._interrupt_at(asyncio.get_running_loop().time() + INTERRUPT_AFTER)
            if not isinstance(error, EntryEnded | ChannelGone):
                with suppress(TidewireError, TimeoutError):
                    end = self._producer.write({"key": self._key, "op": "end", "status": "failed"})
                    await asyncio.wait_for(end, FAIL_WITHIN)

    async def _gather(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_work.wait(), min(LONGEST_SILENCE, self._lease_seconds / 3))
            if not self._last_status:
                await asyncio.sleep(GATHER_FOR)

    def _take(self) -> str:
        text, self._gathered = self._gathered, ""
        self._has_work.clear()
        self._has_room.set()
        return text

    async def _write(self, text: str) -> None:
        await self._producer.write(
            {"key": self._key, "op": "append", "data": text, "lease_seconds": self._lease_seconds}
        )
