"""Publishing and managing."""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal

import httpx
import pytest
from support import ADMIN, SECRET, first, stored

from tidewire import AsyncHub, ChannelGone, TidewireError, sign_token


@pytest.mark.parametrize("channel", ["run/zoë/潮🌊", "a%2Fb?c#d&e+f", ".."])
async def test_names_and_data_come_back_as_they_went(hub: AsyncHub, channel: str) -> None:
    data = {"id": 2**200 + 1, "lines": "a\u2028b\x85c\r\nd", "half a pair": "\ud83c"}
    await hub.publish(channel, data, name="größe")
    event = await first(hub.follow(f"channel:{channel}", cursor="start"))
    assert (event.name, event.data) == ("größe", data)
    assert [listed.name async for listed in hub.channels()] == [channel]
    assert await hub.delete_channel(channel)
    assert not await hub.delete_channel(channel)


async def test_an_integer_too_long_for_python_does_not_stop_a_stream(hub: AsyncHub, url: str) -> None:
    digits = "7" * 5000
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {ADMIN}"}) as other:
        await other.post(f"{url}/api/v1/channels/news/events", content=f'{{"data":{digits}}}')
    assert (await first(hub.follow("channel:news", cursor="start"))).data == Decimal(digits)


async def test_if_cursor_names_the_cursor_that_won(hub: AsyncHub) -> None:
    empty = await hub.state("news")
    cursor = await hub.publish("news", 1, if_cursor=empty.cursor)
    with pytest.raises(TidewireError, match="cursor_moved") as refused:
        await hub.publish("news", 2, if_cursor=empty.cursor)
    assert (refused.value.details["cursor"], refused.value.in_doubt) == (cursor, False)


async def test_a_key_of_ones_own_repeats_a_write_safely(hub: AsyncHub) -> None:
    assert await hub.publish("news", 1, idempotency_key="k") == await hub.publish("news", 1, idempotency_key="k")


async def test_each_of_many_events_is_stored_or_refused_by_itself(hub: AsyncHub) -> None:
    await hub.close_channel("shut", reason="over")
    refused, cursor = await hub.publish_many([{"channel": "shut", "data": 1}, {"channel": "open", "data": 2}])
    assert isinstance(refused, ChannelGone)
    assert cursor == (await hub.state("open")).cursor


async def test_a_write_to_many_channels_keeps_its_place_in_each(hub: AsyncHub) -> None:
    await asyncio.gather(
        *(hub.publish("a", n) for n in range(10)),
        hub.publish_many([{"channel": "a", "data": "both"}, {"channel": "b", "data": "both"}]),
        hub.publish("channel:b", "last"),
    )
    assert await stored(hub, "a") == [*range(10), "both"]
    assert await stored(hub, "b") == ["both", "last"]


async def test_a_write_cancelled_in_the_queue_holds_nothing_up(hub: AsyncHub) -> None:
    writes = [asyncio.create_task(hub.publish("news", n)) for n in range(3)]
    await asyncio.sleep(0)
    writes[1].cancel()
    await asyncio.wait(writes)
    assert await stored(hub, "news") == [0, 2]


async def test_history_and_the_list_go_past_one_page(hub: AsyncHub) -> None:
    await hub.publish_batch("news", ({"data": n} for n in range(250)))
    names = [f"run/{n:03}" for n in range(120)]
    await hub.publish_many({"channel": name, "data": 1} for name in names)
    assert await stored(hub, "news") == list(range(250))
    assert [listed.name async for listed in hub.channels("run/")] == names
    assert await hub.delete_channels("run/") == 120


async def test_entries_are_set_and_removed(hub: AsyncHub) -> None:
    await hub.set_entry("run", "title", "Tides")
    await hub.set_entry("run", "draft", 1)
    await hub.set_entry("run", "typing", True, lease_seconds=1)
    await hub.remove_entry("run", "draft")
    state = await first(hub.watch("run"), lambda state: "typing" not in state.entries)
    assert {key: entry.data for key, entry in state.entries.items()} == {"title": "Tides"}


async def test_a_revocation_holds_until_it_is_lifted(hub: AsyncHub, url: str) -> None:
    sub = "auth0|zoë/.."
    await hub.revoke(sub, issued_before=datetime.now(UTC))
    async with AsyncHub(url, token=sign_token(SECRET, sub=sub, publish=["news"])) as user:
        await user.publish("news", 1)
        await hub.revoke(sub)
        with pytest.raises(TidewireError, match="token_revoked"):
            await user.publish("news", 2)
        await hub.lift_revocation(sub)
        await user.publish("news", 3)


async def test_a_minted_token_has_its_rights_and_no_others(hub: AsyncHub, url: str) -> None:
    async with AsyncHub(url, token=await hub.mint_token(sub="ada", publish=["team/*"])) as ada:
        await ada.publish("team/7", 1)
        with pytest.raises(TidewireError, match="forbidden"):
            await ada.publish("news", 1)
    assert (await first(hub.history("channel:team/7"))).by == "ada"
