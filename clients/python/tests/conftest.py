"""A real hub for each test, and clients for it."""

import os
import subprocess
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import pytest
from support import ADMIN, SECRET

from tidewire import AsyncHub, Hub


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
def url(tmp_path: Path) -> Iterator[str]:
    binary = os.environ.get("TIDEWIRE_BINARY") or pytest.fail("set TIDEWIRE_BINARY to the built binary")
    command = [binary, "serve", "--listen", "127.0.0.1:0", "--data", tmp_path, "--admin-token", ADMIN]
    command += ["--jwt-secret", SECRET, "--channels", '{ match = "lobby", presence = true }']
    with subprocess.Popen(command, env={"RUST_LOG": "warn"}, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line[line.index("http://") :].strip() for line in process.stdout if "http://" in line)
        finally:
            process.kill()


@pytest.fixture
async def hub(url: str) -> AsyncIterator[AsyncHub]:
    async with AsyncHub(url, token=ADMIN) as client:
        yield client


@pytest.fixture
def sync_hub(url: str) -> Iterator[Hub]:
    with Hub(url, token=ADMIN) as client:
        yield client
