"""What several tests use."""

import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import TypeVar

from tidewire import AsyncHub

T = TypeVar("T")

ADMIN = "admin-token-of-the-tests"
SECRET = "a-secret-of-32-bytes-or-more-for-the-tests"


async def stored(hub: AsyncHub, channel: str) -> list[object]:
    """The data of a channel's events, oldest first."""
    return [event.data async for event in hub.history(f"channel:{channel}")][::-1]


async def first(items: AsyncGenerator[T, None], wanted: Callable[[T], object] = bool) -> T:
    async with aclosing(items):
        return await anext(item async for item in items if wanted(item))


@contextmanager
def scripted_proxy(*answers: tuple[int, dict[str, str], str]) -> Iterator[tuple[str, list[BaseHTTPRequestHandler]]]:
    """Gives answers that a hub cannot be made to give, the last one for ever. It records the requests."""
    seen: list[BaseHTTPRequestHandler] = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answers[min(len(seen), len(answers) - 1)]
            seen.append(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()
