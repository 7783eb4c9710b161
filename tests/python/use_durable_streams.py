"""Reads or writes a stream with `durable-streams`, and adds the retries that it leaves to an application.

Usage: use_durable_streams.py URL TOKEN CONTENT_TYPE write|long-poll|sse

A writer takes `[seq, value]` from each line of its input. Both print what happens, as a line of JSON each.
"""

import json
import sys
import time

import httpx
from durable_streams import DurableStream, SeqConflictError, stream

PAUSE_SECONDS = 0.05


def tell(**news: object) -> None:
    print(json.dumps(news), flush=True)


def read(url: str, headers: dict[str, str], content_type: str, live: str) -> None:
    mode = "json" if content_type == "application/json" else "text"
    offset = "-1"
    while True:
        try:
            with stream(url, headers=headers, offset=offset, live=live) as response:
                for event in response.iter_events(mode=mode):
                    tell(data=event.data)
                    offset = event.next_offset
            return
        except httpx.TransportError as error:
            tell(raised=type(error).__name__)
            time.sleep(PAUSE_SECONDS)


def write(url: str, headers: dict[str, str], content_type: str) -> None:
    with DurableStream.create(url, headers=headers, content_type=content_type) as handle:
        for line in sys.stdin:
            seq, value = json.loads(line)
            while True:
                try:
                    handle.append(value, seq=f"{seq:08}")
                    tell(outcome="stored")
                    break
                except SeqConflictError:
                    tell(outcome="conflict")
                    break
                except httpx.TransportError as error:
                    tell(raised=type(error).__name__)
                    time.sleep(PAUSE_SECONDS)


def main() -> None:
    url, token, content_type, role = sys.argv[1:]
    headers = {"Authorization": f"Bearer {token}"}
    if role == "write":
        write(url, headers, content_type)
    else:
        read(url, headers, content_type, role)


if __name__ == "__main__":
    main()
