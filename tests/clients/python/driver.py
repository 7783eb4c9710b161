"""Lets the scenarios use the Python client. ../driver.js describes the lines that it reads and prints."""

import asyncio
import json
import sys
from dataclasses import asdict
from datetime import datetime

from tidewire import AsyncHub, Cancelled, CaughtUp, Event, SignedOut, Snapshot, TidewireError, Trimmed

tokens: asyncio.Queue[str | None] = asyncio.Queue()
model: asyncio.Queue[str | bool] = asyncio.Queue()


def report(**fields: object) -> None:
    print(json.dumps(fields, default=timestamp), flush=True)


def timestamp(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


async def token() -> str:
    report(type="token")
    if (given := await tokens.get()) is None:
        raise SignedOut
    return given


async def publish(hub: AsyncHub, id: int, channel: str, data: object) -> None:
    await hub.publish(channel, data)


async def follow(hub: AsyncHub, id: int, channel: str, cursor: str | None = None) -> None:
    async for update in hub.follow(f"channel:{channel}", cursor=cursor):
        match update:
            case Snapshot(reason=reason):
                report(id=id, type="snapshot", reason=reason)
            case Event(data=data):
                report(id=id, type="event", data=data)
            case CaughtUp():
                report(id=id, type="caught_up")
            case Trimmed():
                report(id=id, type="trimmed")


async def watch(hub: AsyncHub, id: int, channel: str, presence: object = None) -> None:
    async for state in hub.watch(channel, presence=presence):
        entries = {key: asdict(entry) for key, entry in state.entries.items()}
        members = {sub: asdict(member) for sub, member in state.presence.items()}
        report(id=id, type="state", entries=entries, presence=members, closed=state.closed)


async def stream(hub: AsyncHub, id: int, channel: str, key: str, lease_seconds: int) -> None:
    async with hub.stream_text(channel, key=key, lease_seconds=lease_seconds) as answer:
        while isinstance(said := await model.get(), str):
            await answer.append(said)
        if not said:
            raise TidewireError("model_failed", "the scenario says so")


async def run(hub: AsyncHub, do: str, id: int, **arguments: object) -> None:
    command = {"publish": publish, "follow": follow, "watch": watch, "stream": stream}[do]
    try:
        await command(hub, id, **arguments)
        report(id=id, type="done")
    except TidewireError as error:
        report(id=id, type="error", code="cancelled" if isinstance(error, Cancelled) else error.code)


async def main() -> None:
    lines = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async with AsyncHub(sys.argv[1], token=token) as hub, asyncio.TaskGroup() as commands:
        async for line in lines:
            match json.loads(line):
                case {"token": given}:
                    tokens.put_nowait(given)
                case {"model": said}:
                    model.put_nowait(said)
                case command:
                    commands.create_task(run(hub, **command))
        sys.exit()


asyncio.run(main())
