"""A channel's entries and presence, folded from a snapshot and the events after it. It knows no connection."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from ._types import Event, Snapshot, Status


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    cursor: str
    data: Any = None
    text: str | None = None
    status: Status | None = None
    by: str | None = None
    """Who made it, whoever has changed it since."""


@dataclass(frozen=True, slots=True)
class Member:
    data: Any
    since: datetime


@dataclass(slots=True)
class ChannelState:
    """What the hub's own snapshot would say at `cursor`."""

    cursor: str
    entries: dict[str, Entry]
    """By key, oldest first."""
    presence: dict[str, Member]
    """By `sub`."""
    closed: bool

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        state = snapshot.state
        entries = {key: _entry(entry) for key, entry in state.get("entries", {}).items()}
        presence = {sub: _member(member) for sub, member in state.get("presence", {}).items()}
        return cls(snapshot.cursor, entries, presence, state.get("closed", False))

    def apply(self, event: Event) -> None:
        """Takes the next event. An entry or a member that changes is replaced by a new object."""
        self.cursor = event.cursor
        if event.key is not None:
            self._change_entry(event.key, event)
        elif event.name == "channel.closed":
            self.closed = True
        elif event.by is not None and event.name in ("presence.joined", "presence.updated"):
            member = self.presence.get(event.by)
            self.presence[event.by] = Member(event.data, member.since if member else event.at)
        elif event.by is not None and event.name == "presence.left":
            self.presence.pop(event.by, None)

    def _change_entry(self, key: str, event: Event) -> None:
        entry = self.entries.get(key) or Entry(cursor=event.cursor, by=event.by)
        match event.op:
            case "set":
                self.entries[key] = replace(entry, cursor=event.cursor, data=event.data)
            case "append":
                text = (entry.text or "") + event.data
                self.entries[key] = replace(entry, cursor=event.cursor, text=text, status="streaming")
            case "end":
                text = entry.text if event.text is None else event.text
                self.entries[key] = replace(entry, cursor=event.cursor, data=event.data, text=text, status=event.status)
            case "remove":
                self.entries.pop(key, None)


def _entry(entry: dict[str, Any]) -> Entry:
    return Entry(
        cursor=entry["cursor"],
        data=entry.get("data"),
        text=entry.get("text"),
        status=entry.get("status"),
        by=entry.get("by"),
    )


def _member(member: dict[str, Any]) -> Member:
    return Member(member.get("data"), datetime.fromisoformat(member["since"]))
