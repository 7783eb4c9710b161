"""The plain data that goes to the hub and comes from it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, Required, Self, TypeAlias, TypedDict

from ._errors import TidewireError

Op: TypeAlias = Literal["set", "append", "end", "remove"]
Status: TypeAlias = Literal["streaming", "done", "failed", "cancelled", "abandoned"]


class NewEvent(TypedDict, total=False):
    """An event to publish."""

    data: Any
    name: str
    encoding: Literal["base64"]
    key: str
    op: Op
    status: Literal["done", "failed", "cancelled"]
    lease_seconds: int


class AddressedEvent(NewEvent, total=False):
    """An event to publish that names its channel."""

    channel: Required[str]


class Grants(TypedDict, total=False):
    """Where a token has each right: names of channels, and prefixes followed by `*`."""

    subscribe: list[str]
    publish: list[str]
    cancel: list[str]
    manage: list[str]


@dataclass(frozen=True, slots=True)
class ChannelInfo:
    name: str
    events: int
    bytes: int
    last_event_at: datetime | None
    closed: bool

    @classmethod
    def from_json(cls, listed: Mapping[str, Any]) -> Self:
        at = listed["last_event_at"]
        return cls(
            listed["name"], listed["events"], listed["bytes"], at and datetime.fromisoformat(at), listed["closed"]
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """The next event of a stream. Only a channel's has the fields after `data`."""

    cursor: str
    name: str
    at: datetime
    data: Any = None
    by: str | None = None
    encoding: Literal["base64"] | None = None
    key: str | None = None
    op: Op | None = None
    status: Status | None = None
    text: str | None = None

    @classmethod
    def from_json(cls, frame: Mapping[str, Any]) -> Self:
        known = {field.name: frame[field.name] for field in fields(cls) if field.name in frame}
        known["at"] = datetime.fromisoformat(frame["at"])
        return cls(**known)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Replaces all that you knew. One with a `reason` is a resync: it stands in for events that you cannot have."""

    state: Any
    cursor: str
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class CaughtUp:
    """You have had all that was stored when you began to follow. It comes once."""

    cursor: str


@dataclass(frozen=True, slots=True)
class Trimmed:
    """You asked for the `start`, and the earliest events are no longer kept."""


@dataclass(frozen=True, slots=True)
class PresenceRefused:
    """The channel is closed or its presence is full. The stream goes on."""

    error: TidewireError


Update: TypeAlias = Event | Snapshot | CaughtUp | Trimmed | PresenceRefused
