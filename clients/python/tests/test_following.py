"""Following, presence, and the tokens of a follower."""

import asyncio
import gc
import tracemalloc
from contextlib import aclosing

import pytest
from support import ADMIN, SECRET, first, scripted_proxy

from tidewire import AsyncHub, CaughtUp, Event, Member, PresenceRefused, Snapshot, TidewireError, sign_token

OPENING = 'data: {"type":"subscribed","cursor":"1","snapshot":{}}\n\n'
OVERLOADED = 'data: {"type":"error","code":"overloaded","message":"later"}\n\n'
RESUMED = 'data: {"type":"subscribed","cursor":"1"}\n\n'
EVENT = 'data: {"type":"event","cursor":"2","name":"n","at":"2026-01-02T03:04:05.678Z","data":7,"new":1}\n\n'


def stream(frames: str) -> tuple[int, dict[str, str], str]:
    return 200, {"Content-Type": "text/event-stream"}, frames


def user(ttl_seconds: int = 3600) -> str:
    return sign_token(SECRET, sub="ada", subscribe=["*"], ttl_seconds=ttl_seconds)


async def test_a_reader_that_stalls_holds_little_and_misses_nothing(hub: AsyncHub) -> None:
    count, padding = 40, "x" * 500_000
    async with aclosing(hub.follow("channel:news")) as updates:
        assert [type(await anext(updates)) for _ in range(2)] == [Snapshot, CaughtUp]
        tracemalloc.start()
        for n in range(count):
            await hub.publish("news", [n, padding])
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert held < count * len(padding) / 4
        assert [(await anext(updates)).data[0] for _ in range(count)] == list(range(count))


async def test_leaving_the_loop_leaves_the_channel(hub: AsyncHub, url: str) -> None:
    async with AsyncHub(url, token=user()) as ada:
        async for state in ada.watch("lobby", presence={"name": "Ada"}):
            if "ada" in state.presence:
                break
        await first(hub.watch("lobby"), lambda state: not state.presence)


async def test_a_later_connection_is_present_with_the_latest_data() -> None:
    with scripted_proxy(stream(OPENING), (200, {}, "{}"), stream(RESUMED + EVENT)) as (url, seen):
        async with AsyncHub(url) as ada:
            updates = ada.follow("channel:lobby", presence="here")
            await anext(updates)
            await ada.set_presence("lobby", "away")
            await first(updates, lambda update: isinstance(update, Event))
    assert "presence=%22away%22" in seen[-1].path


async def test_a_member_keeps_its_since_when_its_data_changes(url: str) -> None:
    async with AsyncHub(url, token=user()) as ada, aclosing(ada.watch("lobby", presence="here")) as states:
        while not (joined := (await anext(states)).presence.get("ada")):
            pass
        await ada.set_presence("lobby", "away")
        assert (await anext(states)).presence["ada"] == Member("away", joined.since)


async def test_a_refusal_of_presence_is_told_and_the_stream_goes_on(hub: AsyncHub, url: str) -> None:
    await hub.close_channel("lobby")
    async with AsyncHub(url, token=user()) as ada, aclosing(ada.follow("channel:lobby", presence=1)) as updates:
        opening = [await anext(updates) for _ in range(3)]
        assert [each.error.code for each in opening if isinstance(each, PresenceRefused)] == ["channel_closed"]
        await hub.delete_channel("lobby")
        assert (await anext(updates)).reason == "deleted"


async def test_a_token_is_renewed_while_the_hub_still_takes_it(url: str) -> None:
    renewed = asyncio.Event()
    tokens = [user(), user(ttl_seconds=2)]

    async def token() -> str:
        if len(tokens) == 1:
            renewed.set()
        return tokens.pop()

    async with AsyncHub(url, token=token) as ada, aclosing(ada.follow("channel:news")) as updates:
        await anext(updates)
        # Nobody reads the stream, so no refusal can be what asks for the next token.
        await renewed.wait()


async def test_a_stream_outlasts_a_token_function_that_fails(url: str) -> None:
    outcomes = iter([None, ADMIN])
    async with AsyncHub(url, token=lambda: next(outcomes).strip()) as hub:
        assert isinstance(await first(hub.follow("channel:news")), Snapshot)


async def test_a_fixed_token_that_has_expired_ends_the_stream(url: str) -> None:
    async with AsyncHub(url, token=user(ttl_seconds=-3600)) as ada:
        with pytest.raises(TidewireError, match="token_expired"):
            await first(ada.follow("channel:news"))


async def test_a_revocation_ends_the_stream(hub: AsyncHub, url: str) -> None:
    async with AsyncHub(url, token=user) as ada:
        with pytest.raises(TidewireError, match="token_revoked"):
            async for _ in ada.follow("channel:news"):
                await hub.revoke("ada")


async def test_closing_the_client_ends_its_streams(hub: AsyncHub) -> None:
    with pytest.raises(TidewireError, match="closed"):
        async for update in hub.follow("channel:news"):
            if isinstance(update, CaughtUp):
                closing = asyncio.create_task(hub.aclose())
    await closing


async def test_a_stream_outlasts_overload_and_a_proxy_that_has_lost_the_hub() -> None:
    with scripted_proxy(stream(OPENING), stream(OVERLOADED), (404, {}, ""), stream(RESUMED + EVENT)) as (url, _):
        async with AsyncHub(url) as hub:
            assert (await first(hub.follow("bar"), lambda update: isinstance(update, Event))).data == 7
