"""ledger/: for each session that had a budget, the most that it can have spent."""

from collections.abc import Mapping

import orjson

from sagebench.engine.errors import InputError
from sagebench.engine.store.folder import RunFolder
from sagebench.engine.store.writer import storing


def commit(folder: RunFolder, session: int, usd: float) -> None:
    with storing(folder):
        folder.storage.write(
            f"ledger/{session:08}.json", orjson.dumps({"session": session, "at_most_usd": usd})
        )


def spent(folder: RunFolder, recorded: Mapping[int, float]) -> float:
    """All that earlier sessions may have spent, given what their recorded calls add up to."""
    by_session = dict(recorded)
    for name in folder.storage.sizes("ledger"):
        try:
            entry = orjson.loads(folder.storage.read(f"ledger/{name}"))
            by_session[entry["session"]] = max(entry["at_most_usd"], by_session.get(entry["session"], 0.0))
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(
                f"{folder.location}/ledger/{name} is unreadable, so past spending is unknown."
            ) from None
    return sum(by_session.values())
