"""Retries, what an error says, and what it must not say."""

import logging
import socket
import traceback

import pytest
from support import SECRET, first, scripted_proxy

from tidewire import AsyncHub, TidewireError, sign_token

STORED = (200, {}, '{"cursor":"1"}')


async def test_a_wait_that_does_not_fit_is_not_cut_short() -> None:
    with scripted_proxy((429, {"Retry-After": "120"}, ""), STORED) as (url, _):
        async with AsyncHub(url, retry_for=60) as hub:
            with pytest.raises(TidewireError) as refused:
                await hub.publish("news", 1)
    assert (refused.value.retry_after, refused.value.in_doubt) == (120, False)


async def test_a_write_in_doubt_is_not_repeated_as_another_caller() -> None:
    tokens = iter(["first", "second"])
    expired = (401, {}, '{"error":{"code":"token_expired","message":"too late"}}')
    with scripted_proxy((504, {}, ""), expired) as (url, seen):
        async with AsyncHub(url, token=lambda: next(tokens)) as hub:
            with pytest.raises(TidewireError, match=r"token_expired.*may be stored"):
                await hub.publish("news", 1)
    assert {request.headers["Authorization"] for request in seen} == {"Bearer first"}


async def test_a_hub_that_is_away_is_named_and_leaves_no_doubt() -> None:
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        async with AsyncHub(url, retry_for=0) as hub:
            with pytest.raises(TidewireError, match=f"unreachable: .*{url}") as failure:
                await hub.publish("news", 1)
    assert not failure.value.in_doubt


async def test_a_server_that_is_no_hub_is_named() -> None:
    with scripted_proxy((200, {}, "<h1>Welcome</h1>")) as (url, _):
        async with AsyncHub(url) as hub:
            with pytest.raises(TidewireError, match="is that a hub"):
                await hub.publish("news", 1)
            with pytest.raises(TidewireError, match="is that a hub"):
                await first(hub.follow("channel:news"))


async def test_no_token_is_logged_or_shown(url: str, caplog: pytest.LogCaptureFixture) -> None:
    caplog.set_level(logging.DEBUG)
    token = sign_token(SECRET, sub="ada", subscribe=["news"])
    failures = [RuntimeError(f"could not trade {token}")]

    def source() -> str:
        if failures:
            raise failures.pop()
        return token

    async with AsyncHub(url, token=source) as ada:
        await first(ada.follow("channel:news"))
        with pytest.raises(TidewireError) as refused:
            await ada.publish("news", 1)
    assert "token function failed" in caplog.text
    assert token not in caplog.text + repr(ada) + repr(refused.value) + repr(vars(refused.value))


@pytest.mark.parametrize(
    ("address", "token"), [("http://127.0.0.1", "hun\nter2"), ("http://ada:hunter2@127.0.0.1", "")]
)
def test_a_misplaced_secret_is_refused_without_being_quoted(address: str, token: str) -> None:
    with pytest.raises(ValueError) as refused:
        AsyncHub(address, token=token)
    assert "ter2" not in "".join(traceback.format_exception(refused.value))
