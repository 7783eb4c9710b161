"""JSON as the hub reads and writes it."""

import json
from decimal import Decimal
from typing import Any


def encode(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # Half a surrogate pair has no UTF-8, and Python's escape for it is also JSON's.
    return text.encode(errors="backslashreplace")


def decode(text: str | bytes) -> Any:
    return json.loads(text, parse_int=_integer)


def without_none(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _integer(digits: str) -> int | Decimal:
    """Python refuses an `int` of over 4,300 digits, and one such event must not stop a stream for good."""
    try:
        return int(digits)
    except ValueError:
        return Decimal(digits)
