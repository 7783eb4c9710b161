"""Follows an event stream with one library, used as its own documentation says.

Usage: read_sse.py LIBRARY URL

It prints the data of each event that the library gives, as a JSON string on a line of its own.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator

import httpx
import httpx_sse
import requests
import requests_sse
import sseclient

# An event's id, if it has one, and its data.
Event = tuple[str | None, str]
Connect = Callable[[str, dict[str, str]], Iterator[Event]]


def events_in(lines: Iterable[str]) -> Iterator[Event]:
    event_id = None
    for line in lines:
        if line.startswith("id: "):
            event_id = line.removeprefix("id: ")
        elif line.startswith("data: "):
            yield event_id, line.removeprefix("data: ")


def requests_bytes(url: str, headers: dict[str, str]) -> Iterator[Event]:
    with requests.get(url, headers=headers, stream=True) as response:
        yield from events_in(line.decode() for line in response.iter_lines())


def requests_text(url: str, headers: dict[str, str]) -> Iterator[Event]:
    with requests.get(url, headers=headers, stream=True) as response:
        yield from events_in(response.iter_lines(decode_unicode=True))


def httpx_lines(url: str, headers: dict[str, str]) -> Iterator[Event]:
    with httpx.stream("GET", url, headers=headers, timeout=None) as response:
        yield from events_in(response.iter_lines())


def sseclient_py(url: str, headers: dict[str, str]) -> Iterator[Event]:
    with requests.get(url, headers=headers, stream=True) as response:
        yield from ((event.id, event.data) for event in sseclient.SSEClient(response).events())


def httpx_events(url: str, headers: dict[str, str]) -> Iterator[Event]:
    with httpx.Client(timeout=None) as client, httpx_sse.connect_sse(client, "GET", url, headers=headers) as source:
        yield from ((event.id, event.data) for event in source.iter_sse())


def reconnecting(connect: Connect, url: str) -> Iterator[str]:
    """For the libraries that leave reconnecting to their user. An exception, such as for a cut body, is a failure."""
    headers: dict[str, str] = {}
    while True:
        for event_id, data in connect(url, dict(headers)):
            if event_id:
                headers["Last-Event-ID"] = event_id
            yield data
        time.sleep(0.5)


def read(library: str, url: str) -> Iterator[str | None]:
    if library == "requests-sse":
        with requests_sse.EventSource(url) as source:
            yield from (event.data for event in source)
    else:
        yield from reconnecting(CONNECTS[library], url)


CONNECTS: dict[str, Connect] = {
    "requests": requests_bytes,
    "requests with decode_unicode": requests_text,
    "httpx": httpx_lines,
    "sseclient-py": sseclient_py,
    "httpx-sse": httpx_events,
}

if __name__ == "__main__":
    for data in read(*sys.argv[1:]):
        print(json.dumps(data), flush=True)
