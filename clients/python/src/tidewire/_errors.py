"""What can go wrong, typed by what the caller does next."""

from collections.abc import Mapping
from typing import Any


class TidewireError(Exception):
    """The hub refused a request, or could not be asked."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        status: int | None = None,
        details: Mapping[str, Any] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(code, message)
        self.code = code
        """A stable name to branch on."""
        self.message = message
        self.status = status
        """The HTTP status, if there was one."""
        self.details = dict(details or {})
        """What the code adds, such as the `cursor` of `cursor_moved`."""
        self.retry_after = retry_after
        """The seconds that the hub asked the client to wait."""
        self.in_doubt = False
        """A write was sent and never answered, so it may or may not be stored."""

    def __str__(self) -> str:
        return f"{self.code}: {self.message}" + (" (the write may be stored)" if self.in_doubt else "")


class SignedOut(TidewireError):
    """Raised by a token function to say that no token will come, which ends the retries."""

    def __init__(self, code: str = "signed_out", message: str = "the user is signed out") -> None:
        super().__init__(code, message)


class EntryEnded(TidewireError):
    """The entry takes no more text. `details["status"]` says how it ended."""


class Cancelled(EntryEnded):
    """Someone pressed Stop."""


class ChannelGone(TidewireError):
    """The channel was closed or deleted, so there is nowhere to write."""


def refusal(fields: Mapping[str, Any], status: int | None = None, retry_after: float | None = None) -> TidewireError:
    """Reads the hub's `{"code", "message", ...}`."""
    details = dict(fields)
    code = details.pop("code", f"http_{status}")
    message = details.pop("message", f"the answer was HTTP {status}")
    retry_after = details.pop("retry_after_seconds", retry_after)
    kind = TidewireError
    if code == "entry_ended":
        kind = Cancelled if details.get("status") == "cancelled" else EntryEnded
    elif code in ("channel_closed", "stream_deleted"):
        kind = ChannelGone
    return kind(code, message, status=status, details=details, retry_after=retry_after)


def client_closed() -> TidewireError:
    return TidewireError("closed", "the client is closed")
