"""Keeps overlapping writes to one channel in the order made, by sending each when the one before is answered."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager


class WriteOrder:
    def __init__(self) -> None:
        self._queues: dict[str, deque[asyncio.Event]] = {}

    @asynccontextmanager
    async def turn(self, channels: Iterable[str]) -> AsyncIterator[None]:
        """Waits for every earlier write to any of `channels`.

        A write joins all its queues in one step. With a lock for each channel it could be overtaken on one while it
        waited for another.
        """
        moved_up = asyncio.Event()
        queues = {channel: self._queues.setdefault(channel, deque()) for channel in channels}
        for queue in queues.values():
            queue.append(moved_up)
        try:
            while any(queue[0] is not moved_up for queue in queues.values()):
                await moved_up.wait()
                moved_up.clear()
            yield
        finally:
            for channel, queue in queues.items():
                queue.remove(moved_up)
                if queue:
                    queue[0].set()
                else:
                    del self._queues[channel]
