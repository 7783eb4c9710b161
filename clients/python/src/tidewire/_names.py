"""The forms of a channel's name. Each function takes it with or without `channel:`."""

from urllib.parse import quote


def name_of(channel: str) -> str:
    return channel.removeprefix("channel:")


def stream_of(channel: str) -> str:
    return f"channel:{name_of(channel)}"


def path_of(channel: str) -> str:
    return f"/api/v1/channels/{segment(stream_of(channel))}"


def segment(name: str) -> str:
    """Dots are encoded too, or the name `..` would lead to another route."""
    return quote(name, safe="").replace(".", "%2E")
