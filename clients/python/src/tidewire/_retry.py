"""Which failures are worth another attempt, and how long to wait before it."""

import random

from ._errors import TidewireError

FIRST_WAIT = 0.2
LONGEST_WAIT = 10.0


def is_transient(error: TidewireError) -> bool:
    # 502 and 504 are how a proxy says that the hub is away.
    return error.code == "unreachable" or (error.status in (429, 502, 503, 504) and error.code != "store_damaged")


class Backoff:
    """Waits that double, with jitter so that a hub's clients do not all return at once."""

    def __init__(self) -> None:
        self._ceiling = FIRST_WAIT

    def reset(self) -> None:
        self._ceiling = FIRST_WAIT

    def next(self, retry_after: float | None = None) -> float:
        wait = random.uniform(self._ceiling / 2, self._ceiling)
        self._ceiling = min(2 * self._ceiling, LONGEST_WAIT)
        return wait + (retry_after or 0)
