"""A chat room's backend. It signs users in and writes the assistant's answers; the hub does the rest."""

import asyncio
import logging
import os
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

import httpx
import uvicorn
from httpx_sse import aconnect_sse
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tidewire import AsyncHub, Cancelled, sign_token

HUB_URL = os.environ["TIDEWIRE_URL"]
JWT_SECRET = os.environ["TIDEWIRE_JWT_SECRET"]
MODEL_URL = os.environ.get("OPENAI_BASE_URL", "").rstrip("/")
MODEL_KEY = os.environ.get("OPENAI_API_KEY")
MODEL = os.environ.get("OPENAI_MODEL")
ROOM = "chat/lobby"
ASSISTANT = "assistant"

Conversation = list[dict[str, str]]


async def model(conversation: Conversation) -> AsyncGenerator[str]:
    """Streams from an OpenAI-compatible endpoint. Closing this generator ends the request."""
    headers = {"Authorization": f"Bearer {MODEL_KEY}"} if MODEL_KEY else {}
    body = {"model": MODEL, "messages": conversation, "stream": True}
    async with (
        httpx.AsyncClient(base_url=MODEL_URL, headers=headers, timeout=120) as http,
        aconnect_sse(http, "POST", "/chat/completions", json=body) as source,
    ):
        source.response.raise_for_status()
        async for event in source.aiter_sse():
            if event.data == "[DONE]":
                return
            chunk = event.json()
            if chunk.get("error"):
                raise RuntimeError(chunk["error"])
            for choice in chunk["choices"]:
                yield choice.get("delta", {}).get("content") or ""


async def stand_in(conversation: Conversation) -> AsyncGenerator[str]:
    script = (
        "I am a scripted stand-in, not a model, so I always say this. While I talk, reload the page, open a second "
        "tab or press Stop: no word is lost or repeated. Set OPENAI_BASE_URL and OPENAI_MODEL for real answers."
    )
    for word in script.split():
        await asyncio.sleep(0.15)
        yield f"{word} "


async def reply(hub: AsyncHub, conversation: Conversation) -> None:
    generate = model if MODEL_URL else stand_in
    try:
        # If this process dies, the lease lapses and the hub ends the answer as `abandoned`.
        async with (
            hub.stream_text(ROOM, key=secrets.token_urlsafe(), lease_seconds=5) as answer,
            aclosing(generate(conversation)) as tokens,
        ):
            async for token in tokens:
                await answer.append(token)
    except Cancelled:
        pass  # Someone pressed Stop.
    except Exception:
        logging.exception("An answer failed")  # The room sees `failed`, and not the reason.


async def assist() -> None:
    """Replies whenever a user has had the last word, also if that was before this process started."""
    answered = None
    async with (
        AsyncHub(HUB_URL, token=lambda: sign_token(JWT_SECRET, sub=ASSISTANT)) as hub,
        asyncio.TaskGroup() as replies,
    ):
        async for room in hub.watch(ROOM, presence={}):
            messages = [entry for entry in room.entries.values() if entry.status]
            if not messages or (last := messages[-1]).by == ASSISTANT:
                continue
            if last.status == "done" and last.cursor != answered:
                answered = last.cursor
                conversation = [
                    {"role": "assistant" if message.by == ASSISTANT else "user", "content": message.text}
                    for message in messages[-40:]
                    if message.text
                ]
                replies.create_task(reply(hub, conversation))


async def sign_in(request: Request) -> Response:
    """A STAND-IN for your sign-in: it admits anyone, under a random name that a signed cookie remembers."""
    animal = secrets.choice(["crab", "heron", "otter", "puffin", "seal", "squid"])
    user = request.session.setdefault("user", f"{animal}-{secrets.token_hex(4)}")
    return PlainTextResponse(sign_token(JWT_SECRET, sub=user))


app = Starlette(
    routes=[
        Route("/token", sign_in, methods=["POST"]),
        Route("/client.js", RedirectResponse(f"{HUB_URL}/client.js")),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ],
    middleware=[
        Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1"]),
        Middleware(SessionMiddleware, secret_key=os.environ["COOKIE_SECRET"], session_cookie="tidewire-chat"),
    ],
)


async def main() -> None:
    config = uvicorn.Config(app, host="127.0.0.1", port=int(os.environ.get("PORT", "8000")), access_log=False)
    await asyncio.gather(uvicorn.Server(config).serve(), assist())


if __name__ == "__main__":
    asyncio.run(main())
