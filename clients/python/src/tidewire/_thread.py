"""An event loop on a thread of its own, for callers that block."""

import atexit
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from ._errors import client_closed

T = TypeVar("T")


class LoopThread:
    """It starts at its first use, so a server may make one before it forks. `last` runs on it as it closes."""

    def __init__(self, last: Callable[[], Awaitable[None]]) -> None:
        self._last = last
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._portal: BlockingPortal | None = None
        self._process: int | None = None
        self._closed = False

    def portal(self) -> BlockingPortal:
        with self._lock:
            if self._closed:
                raise client_closed()
            if self._portal is None:
                self._portal = self._resources.enter_context(start_blocking_portal())
                self._process = os.getpid()
                # Any later in Python's exit the thread no longer runs, and stopping it would hang.
                atexit.register(self.close)
            if self._process != os.getpid():
                raise RuntimeError("this client was used before a fork; make a new one in each process")
            return self._portal

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        future = self.portal().start_task_soon(work)
        try:
            return future.result()
        except CancelledError:
            raise client_closed() from None
        finally:
            # After Ctrl-C the work would otherwise go on unseen.
            future.cancel()

    def close(self) -> None:
        with self._lock:
            portal, self._portal, self._closed = self._portal, None, True
        atexit.unregister(self.close)
        if portal and self._process == os.getpid():
            with self._resources:
                portal.call(self._last)
                portal.call(partial(portal.stop, cancel_remaining=True))
