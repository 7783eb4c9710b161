"""Calls that take effect once, however often they have to be sent."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from uuid import uuid4

from ._errors import TidewireError
from ._http import Http, Request
from ._names import name_of
from ._order import WriteOrder
from ._retry import Backoff, is_transient
from ._tokens import Tokens, same_caller

LONGEST_RETRY = 9 * 60.0
"""The hub remembers an idempotency key for ten minutes, and a repeat after that would be a second write."""


class Calls:
    def __init__(self, http: Http, tokens: Tokens, retry_for: float) -> None:
        self._http = http
        self._tokens = tokens
        self._retry_for = min(retry_for, LONGEST_RETRY)
        self._order = WriteOrder()

    async def read(self, request: Request) -> Any:
        return await self._retry(request)

    async def write(self, request: Request, channels: Iterable[str] = (), idempotency_key: str | None = None) -> Any:
        """Sends it after every earlier write to any of `channels`."""
        headers = {**request.headers, "Idempotency-Key": idempotency_key or uuid4().hex}
        async with self._order.turn(map(name_of, channels)):
            return await self._retry(replace(request, headers=headers))

    async def _retry(self, request: Request) -> Any:
        unsettled: str | None = None  # The token of an attempt that may have been stored.

        async def attempt(token: str) -> Any:
            nonlocal unsettled
            # From another caller the key would be new to the hub, which would write again.
            if unsettled is not None and not same_caller(unsettled, token):
                token = unsettled
            try:
                return await self._http.send(request, token)
            except TidewireError as error:
                if request.method != "GET" and _may_be_stored(error):
                    unsettled = token
                raise

        backoff, deadline = Backoff(), time.time() + self._retry_for
        while True:
            try:
                return await self._tokens.use(attempt)
            except TidewireError as error:
                error.in_doubt = unsettled is not None
                wait = backoff.next(error.retry_after)
                if not is_transient(error) or time.time() + wait > deadline:
                    raise
            await asyncio.sleep(wait)


def _may_be_stored(error: TidewireError) -> bool:
    if error.code == "unreachable":
        return bool(error.details["sent"])
    return error.code in ("outcome_unknown", "http_503") or error.status in (500, 502, 504)
