"""Single requests to the hub. Every failure leaves as a `TidewireError`, and nothing is retried here."""

import ssl
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import httpx
from httpx_sse import EventSource

from ._errors import TidewireError, client_closed, refusal
from ._json import decode

Frame: TypeAlias = dict[str, Any]
Frames: TypeAlias = AsyncGenerator[Frame, None]

CONNECT_TIMEOUT = 10.0
ANSWER_TIMEOUT = 30.0
STREAM_TIMEOUT = 60.0
"""Three of the hub's pings."""


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None


class Http:
    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        base = httpx.URL(url)
        if base.scheme not in ("http", "https") or not base.host or base.userinfo or base.query:
            raise ValueError("a hub's URL is http(s)://HOST[:PORT][/PREFIX], with no password or query")
        self.url = url
        # Each stream holds a connection, so with a limit the streams could starve the writes.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        self._client = httpx.AsyncClient(base_url=base, limits=limits, verify=tls or True)

    async def close(self) -> None:
        await self._client.aclose()

    async def send(self, request: Request, token: str) -> Any:
        """Gives the answer's JSON, or `None` if it is empty."""
        response = await self._start(request, token, ANSWER_TIMEOUT)
        body = await self._read(response)
        try:
            return decode(body) if body else None
        except ValueError as cause:
            raise self._not_a_hub("JSON") from cause

    async def frames(self, query: Mapping[str, Any], token: str) -> Frames:
        """Gives the frames of one connection to `/sse`."""
        response = await self._start(Request("GET", "/sse", query), token, STREAM_TIMEOUT)
        try:
            if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
                raise self._not_a_hub("an event stream")
            with self._reaching():
                async for message in EventSource(response).aiter_sse():
                    if message.data:
                        yield decode(message.data)
        finally:
            await response.aclose()

    async def _start(self, request: Request, token: str, timeout: float) -> httpx.Response:
        self._check_open()
        headers = httpx.Headers(request.headers)
        if token:
            headers["Authorization"] = f"Bearer {token}"
        if request.body is not None:
            headers["Content-Type"] = "application/json"
        built = self._client.build_request(
            request.method,
            request.path,
            params=request.query or None,
            headers=headers,
            content=request.body,
            timeout=httpx.Timeout(timeout, connect=CONNECT_TIMEOUT),
        )
        with self._reaching():
            response = await self._client.send(built, stream=True)
        if not response.is_success:
            raise _refusal_in(response, await self._read(response))
        return response

    async def _read(self, response: httpx.Response) -> bytes:
        try:
            with self._reaching():
                return await response.aread()
        finally:
            await response.aclose()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as cause:
            self._check_open()
            error = TidewireError("unreachable", f"no answer from {self.url}: {cause!r}")
            error.details["sent"] = not isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout)
            raise error from cause

    def _check_open(self) -> None:
        if self._client.is_closed:
            raise client_closed()

    def _not_a_hub(self, expected: str) -> TidewireError:
        return TidewireError("bad_answer", f"the answer from {self.url} is not {expected}; is that a hub's URL?")


def _refusal_in(response: httpx.Response, body: bytes) -> TidewireError:
    try:
        fields = dict(decode(body)["error"])
    except (ValueError, LookupError, TypeError):
        # It is from a proxy, or from a venue with errors of another shape.
        fields = {"body": body.decode(errors="replace")}
    wait = response.headers.get("Retry-After", "")
    return refusal(fields, response.status_code, int(wait) if wait.isdecimal() else None)
