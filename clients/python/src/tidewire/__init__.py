"""A client for a Tidewire hub: `AsyncHub` for asyncio, and `Hub` for code that blocks."""

from ._errors import Cancelled, ChannelGone, EntryEnded, SignedOut, TidewireError
from ._hub import AsyncHub
from ._state import ChannelState, Entry, Member
from ._sync import Hub, TextWriter
from ._tokens import TokenSource, sign_token
from ._types import (
    AddressedEvent,
    CaughtUp,
    ChannelInfo,
    Event,
    Grants,
    NewEvent,
    PresenceRefused,
    Snapshot,
    Trimmed,
    Update,
)
from ._writer import AsyncTextWriter

__all__ = [
    "AddressedEvent",
    "AsyncHub",
    "AsyncTextWriter",
    "Cancelled",
    "CaughtUp",
    "ChannelGone",
    "ChannelInfo",
    "ChannelState",
    "Entry",
    "EntryEnded",
    "Event",
    "Grants",
    "Hub",
    "Member",
    "NewEvent",
    "PresenceRefused",
    "SignedOut",
    "Snapshot",
    "TextWriter",
    "TidewireError",
    "TokenSource",
    "Trimmed",
    "Update",
    "sign_token",
]
