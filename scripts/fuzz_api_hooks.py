"""Gets schemathesis past the login and the look-ups, with the keys and ids that fuzz-api.js has made."""

import atexit
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

import schemathesis
from schemathesis import AuthContext, Case, HookContext, Response

WORLD = json.loads(Path("world.json").read_text())
WAITS = ("wait", "wait_seconds")
statuses, tried, succeeded = Counter(), set(), set()


def real_values(path: str, name: str) -> list[object] | None:
    narrow = (it for key, it in WORLD["values"].items() if key.endswith(f" {name}") and key.split()[0] in path)
    return next(narrow, WORLD["values"].get(name))


def with_real_values(value: object, choices: Sequence[object], random: Random) -> object:
    if isinstance(value, list):
        return [with_real_values(each, choices, random) for each in value]
    return random.choice(choices) if isinstance(value, str) and random.random() < 0.8 else value


@schemathesis.hook
def before_call(_context: HookContext, case: Case, _options: object) -> None:
    parts = [part for part in (case.path_parameters, case.query, case.body) if isinstance(part, dict)]
    # Seeded by the case, so that it is sent the same way when it is tried again.
    random = Random(ascii([case.operation.label, parts]))
    for part in parts:
        for name, value in part.items():
            if choices := real_values(case.path, name):
                part[name] = with_real_values(value, choices, random)
            elif name in WAITS:
                part[name] = 0
    if case.path == "/poll" and isinstance(case.query, dict):
        case.query["wait"] = 0
    # Generated keys repeat, and the 422 for a used one would hide the route behind it.
    if 0 < len(case.headers.get("Idempotency-Key", "")) <= 255:
        case.headers["Idempotency-Key"] = f"{random.getrandbits(64):x}"


@schemathesis.auth(refresh_interval=None)
class KeyOfTheRoute:
    def get(self, case: Case, _context: AuthContext) -> str | None:
        # Joining with a gateway's token would replace it.
        if case.path.endswith("/join-by-invite"):
            return None
        names = [name for each in case.operation.definition.raw["security"] for name in each]
        return WORLD["keys"][Random(ascii([case.query, case.body])).choice(names)] if names else None

    def set(self, case: Case, key: str, _context: AuthContext) -> None:
        case.headers["Authorization"] = f"Bearer {key}"


@schemathesis.hook
def after_call(_context: HookContext, case: Case, response: Response) -> None:
    statuses[response.status_code] += 1
    tried.add(case.operation.label)
    if response.status_code < 300:
        succeeded.add(case.operation.label)


@atexit.register
def report() -> None:
    print(f"{statuses.total()} answers by status: {dict(sorted(statuses.items()))}")
    print(
        f"{len(succeeded)} of {len(tried)} operations succeeded at least once. Not:",
        *sorted(tried - succeeded),
        sep="\n  ",
    )
