"""`stream_text`, and what leaves its block."""

import asyncio
from functools import partial

import anyio
import pytest
from support import SECRET, stored

from tidewire import AsyncHub, Cancelled, ChannelGone, EntryEnded, TidewireError, sign_token
from tidewire._writer import INTERRUPT_AFTER


async def answer_in(hub: AsyncHub) -> tuple[str | None, str | None]:
    entry = (await hub.state("run")).entries["answer"]
    return entry.text, entry.status


async def silent_model() -> None:
    await asyncio.Event().wait()


async def test_appends_are_gathered(hub: AsyncHub) -> None:
    words = [f"{n} " for n in range(2000)]
    async with hub.stream_text("run", key="answer") as answer:
        for word in words:
            await answer.append(word)
    assert await answer_in(hub) == ("".join(words), "done")
    assert len(await stored(hub, "run")) < len(words) / 2


async def test_stop_interrupts_a_block_that_waits_for_the_model(hub: AsyncHub) -> None:
    with pytest.raises(Cancelled):
        async with hub.stream_text("run", key="answer"):
            await hub.cancel_entry("run", "answer")
            await silent_model()
    assert not asyncio.current_task().cancelling()


async def test_a_block_that_has_caught_the_stop_is_left_alone(hub: AsyncHub) -> None:
    async with hub.stream_text("run", key="answer") as answer:
        await hub.cancel_entry("run", "answer")
        with pytest.raises(Cancelled):
            while True:
                await answer.append("more")
        await asyncio.sleep(2 * INTERRUPT_AFTER)


async def test_a_stop_that_the_block_never_noticed_leaves_it(hub: AsyncHub) -> None:
    with pytest.raises(Cancelled):
        async with hub.stream_text("run", key="answer", interrupt=False) as answer:
            await hub.cancel_entry("run", "answer")
            await answer.stopped()


async def test_a_timeout_in_the_block_stays_a_timeout(hub: AsyncHub) -> None:
    with pytest.raises(TimeoutError):
        async with hub.stream_text("run", key="answer") as answer:
            await answer.append("High")
            await asyncio.wait_for(silent_model(), 0)
    assert await answer_in(hub) == ("High", "failed")


async def test_a_cancelled_task_ends_its_entry(hub: AsyncHub) -> None:
    async def write() -> None:
        async with hub.stream_text("run", key="answer") as answer:
            await answer.append("High")
            asyncio.current_task().cancel()
            await silent_model()

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(write())
    assert await answer_in(hub) == ("High", "failed")


async def test_a_block_that_anyio_cancels_ends_its_entry(hub: AsyncHub) -> None:
    with anyio.CancelScope() as request:
        async with hub.stream_text("run", key="answer") as answer:
            await answer.append("High")
            request.cancel()
            await silent_model()
    assert await answer_in(hub) == ("High", "failed")


async def test_a_closed_channel_is_not_taken_for_a_stop(hub: AsyncHub) -> None:
    with pytest.raises(ChannelGone, match="channel_closed"):
        async with hub.stream_text("run", key="answer"):
            await hub.close_channel("run")


async def test_a_deleted_channel_is_named_and_its_next_use_is_left_alone(hub: AsyncHub) -> None:
    with pytest.raises(ChannelGone, match="deleted"):
        async with hub.stream_text("run", key="answer"):
            await hub.delete_channel("run")
            await hub.publish_batch("run", [{"key": "answer", "op": "append", "data": "another's"}])
    assert await answer_in(hub) == ("another's", "streaming")


async def test_a_text_that_grows_too_long_ends_as_failed(hub: AsyncHub) -> None:
    with pytest.raises(TidewireError, match="text_too_long"):
        async with hub.stream_text("run", key="answer") as answer:
            while True:
                await answer.append("x" * 10_000)
    assert (await answer_in(hub))[1] == "failed"


async def test_an_entry_that_has_ended_is_refused_before_the_model_is_asked(hub: AsyncHub) -> None:
    async with hub.stream_text("run", key="answer") as answer:
        pass
    with pytest.raises(RuntimeError):
        await answer.append("late")
    with pytest.raises(EntryEnded):
        async with hub.stream_text("run", key="answer"):
            pytest.fail("the block ran")


async def test_answers_in_one_channel_do_not_mix(hub: AsyncHub) -> None:
    async def write(key: str) -> None:
        async with hub.stream_text("run", key=key) as answer:
            await answer.append(key)

    await asyncio.gather(*map(write, "abc"))
    await asyncio.gather(*map(write, "defg"))
    entries = (await hub.state("run")).entries
    assert {key: entry.text for key, entry in entries.items()} == {key: key for key in "abcdefg"}


async def test_an_answer_outlasts_its_token(hub: AsyncHub, url: str) -> None:
    token = partial(sign_token, SECRET, sub="ada", publish=["run"], ttl_seconds=2)
    async with AsyncHub(url, token=token) as ada, ada.stream_text("run", key="answer") as answer:
        await asyncio.sleep(2)
        await answer.append("High")
    assert await answer_in(hub) == ("High", "done")
