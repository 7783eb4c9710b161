"""The client for code that blocks. It has no logic of its own: it runs an `AsyncHub` on a thread."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from ._hub import AsyncHub
from ._thread import LoopThread
from ._tokens import TokenSource
from ._writer import AsyncTextWriter

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(method: Callable[Concatenate[AsyncHub, P], Awaitable[T]]) -> Callable[Concatenate["Hub", P], T]:
    @wraps(method)
    def call(self: "Hub", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._thread.run(partial(method, self._hub, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncHub, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate["Hub", P], Generator[T, None, None]]:
    @wraps(method)
    def iterate(self: "Hub", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        # When this generator is dropped so is the async one, which its event loop then closes.
        items = method(self._hub, *args, **kwargs)
        while (item := self._thread.run(partial(_next, items))) is not None:
            yield item

    return iterate


async def _next(items: AsyncGenerator[T, None]) -> T | None:
    return await anext(items, None)


class Hub:
    """A client for the hub at `url`, with the methods of `AsyncHub`. Threads may share it."""

    def __init__(
        self, url: str, *, token: TokenSource | None = None, retry_for: float = 60, tls: ssl.SSLContext | None = None
    ) -> None:
        self._hub = AsyncHub(url, token=token, retry_for=retry_for, tls=tls)
        self._thread = LoopThread(self._hub.aclose)

    def __repr__(self) -> str:
        return repr(self._hub).removeprefix("Async")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes every connection. Streams and calls that are under way fail with the code `closed`."""
        self._thread.close()

    follow = _iterating(AsyncHub.follow)
    watch = _iterating(AsyncHub.watch)
    state = _blocking(AsyncHub.state)
    history = _iterating(AsyncHub.history)
    publish = _blocking(AsyncHub.publish)
    publish_batch = _blocking(AsyncHub.publish_batch)
    publish_many = _blocking(AsyncHub.publish_many)
    set_entry = _blocking(AsyncHub.set_entry)
    remove_entry = _blocking(AsyncHub.remove_entry)
    cancel_entry = _blocking(AsyncHub.cancel_entry)
    set_presence = _blocking(AsyncHub.set_presence)
    channels = _iterating(AsyncHub.channels)
    close_channel = _blocking(AsyncHub.close_channel)
    delete_channel = _blocking(AsyncHub.delete_channel)
    delete_channels = _blocking(AsyncHub.delete_channels)
    mint_token = _blocking(AsyncHub.mint_token)
    revoke = _blocking(AsyncHub.revoke)
    lift_revocation = _blocking(AsyncHub.lift_revocation)
    call = _blocking(AsyncHub.call)

    @contextmanager
    def stream_text(self, channel: str, *, key: str, lease_seconds: int = 60) -> Iterator["TextWriter"]:
        """Streams text into an entry, which ends as `done` with the block, or as `failed` if the block raises."""
        streaming = self._hub.stream_text(channel, key=key, lease_seconds=lease_seconds, interrupt=False)
        with self._thread.portal().wrap_async_context_manager(streaming) as writer, ExitStack() as block:
            yield TextWriter(self._thread, writer, block)


class TextWriter:
    """What `Hub.stream_text` gives."""

    def __init__(self, thread: LoopThread, writer: AsyncTextWriter, block: ExitStack) -> None:
        self._thread = thread
        self._writer = writer
        self._block = block

    def append(self, text: str) -> None:
        """Adds to the entry's text. It raises `Cancelled` once the user has pressed Stop."""
        self._thread.run(partial(self._writer.append, text))

    def on_stop(self, callback: Callable[[], object]) -> None:
        """Calls back on another thread when the entry can take no more text, so that a silent model can be aborted."""

        async def wait() -> None:
            await self._writer.stopped()
            await asyncio.to_thread(callback)

        self._block.callback(self._thread.portal().start_task_soon(wait).cancel)
