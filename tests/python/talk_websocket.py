"""Holds a WebSocket with one library.

Usage: talk_websocket.py LIBRARY URL [SUBPROTOCOL...]

It prints the agreed subprotocol and then each message, as JSON strings on lines of their own. It sends each line of
its input as `json.dumps` writes it.
"""

import json
import sys
from collections.abc import Callable
from threading import Thread

import websocket
import websockets.sync.client


def send_input(send: Callable[[str], object]) -> None:
    for line in sys.stdin.buffer:
        send(json.dumps(json.loads(line)))


def talk(subprotocol: str | None, send: Callable[[str], object], receive: Callable[[], str | bytes]) -> None:
    print(json.dumps(subprotocol or ""), flush=True)
    Thread(target=send_input, args=[send], daemon=True).start()
    while True:
        print(json.dumps(receive()), flush=True)


def main(library: str, url: str, *subprotocols: str) -> None:
    offered = list(subprotocols) or None
    if library == "websockets":
        with websockets.sync.client.connect(url, subprotocols=offered) as connection:
            talk(connection.subprotocol, connection.send, connection.recv)
    else:
        socket = websocket.create_connection(url, subprotocols=offered)
        talk(socket.subprotocol, socket.send, socket.recv)


if __name__ == "__main__":
    main(*sys.argv[1:])
