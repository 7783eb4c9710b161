"""Signing tokens, holding the current one, and asking for the next."""

import asyncio
import inspect
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, Unpack

import jwt

from ._errors import SignedOut, TidewireError
from ._json import without_none
from ._types import Grants

T = TypeVar("T")
TokenSource: TypeAlias = str | Callable[[], str | Awaitable[str]]

RENEW_AFTER = 0.75
"""The share of a JWT's life after which the next is asked for."""
SHORTEST_USE = 1.0
SOURCE_TIMEOUT = 30.0

log = logging.getLogger("tidewire")


def sign_token(
    secret: str | bytes, *, sub: str | None = None, ttl_seconds: int = 3600, **grants: Unpack[Grants]
) -> str:
    """Signs a channel token with the hub's `--jwt-secret`, without asking the hub."""
    # In whole seconds, a token made just after a revocation's `issued_before` would be refused.
    now = time.time()
    return jwt.encode(without_none(sub=sub, iat=now, exp=int(now) + ttl_seconds, **grants), secret, algorithm="HS256")


def same_caller(one: str, other: str) -> bool:
    """Whether the hub files the idempotency keys of both tokens together."""
    sub = _claims(one).get("sub")
    return one == other or (sub is not None and sub == _claims(other).get("sub"))


class Tokens:
    """The token of one client. An empty one stands for none."""

    def __init__(self, source: TokenSource | None) -> None:
        self._source = source if callable(source) else None
        self._held = None if callable(source) else _checked(source or "")
        self._renew_at = math.inf
        self._renewal: asyncio.Task[str] | None = None

    @property
    def renewable(self) -> bool:
        return self._source is not None

    async def use(self, attempt: Callable[[str], Awaitable[T]]) -> T:
        """Runs `attempt` with the current token. If the hub refuses that token, it runs once more with a new one."""
        token = await self._current()
        try:
            return await attempt(token)
        except TidewireError as error:
            if not self.renewable or not (error.status == 401 or error.code == "forbidden"):
                raise
            if self._held == token:
                self._held = None
            fresh = await self._current()
            if fresh == token:
                raise
        return await attempt(fresh)

    async def keep_fresh(self) -> None:
        """Renews each token in time, while a stream is open and no request would."""
        # The stream's next connection asks again, and reports the failure.
        with suppress(TidewireError):
            while self._renew_at < math.inf:
                await asyncio.sleep(self._renew_at - time.time())
                await self._current()

    async def _current(self) -> str:
        if self._held is not None and time.time() < self._renew_at:
            return self._held
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        # All callers share one renewal, and none may cancel it: it may have spent a refresh token.
        return await asyncio.shield(self._renewal)

    async def _renew(self) -> str:
        try:
            self._held = await self._ask()
        except SignedOut:
            self._held = None
            raise
        except TidewireError as error:
            if self._held is None:
                raise
            # The old token has some life left, and the hub will say when it has none.
            log.warning("keeping the old token: %s", error)
        self._renew_at = _renewal_time(self._held)
        return self._held

    async def _ask(self) -> str:
        assert self._source is not None
        try:
            async with asyncio.timeout(SOURCE_TIMEOUT):
                # A plain function may block, and leases must be renewed meanwhile.
                given = await asyncio.to_thread(self._source)
                return _checked(await given if inspect.isawaitable(given) else given)
        except SignedOut:
            raise
        except Exception as cause:
            # The cause's own words may quote a secret, and this message is logged.
            message = f"the token function failed with {type(cause).__name__}"
            raise TidewireError("token_unavailable", message) from cause


def _renewal_time(token: str) -> float:
    now, expiry = time.time(), _claims(token).get("exp")
    # A token that seems dead on arrival shows that the local clock is no guide.
    if not isinstance(expiry, int | float) or expiry <= now:
        return math.inf
    return now + max((expiry - now) * RENEW_AFTER, SHORTEST_USE)


def _claims(token: str) -> dict[str, Any]:
    """What a JWT says of itself, unverified. Any other token says nothing."""
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        return {}


def _checked(token: object) -> str:
    """The HTTP library would refuse a bad token too, but would quote it in the error."""
    if isinstance(token, str) and token.isascii() and token.strip().isprintable():
        return token.strip()
    raise ValueError("a token must be a string of printable ASCII")
