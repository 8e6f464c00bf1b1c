"""Putting keyed questions about a run to models, with the run's limits, budget and resume."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sagebench.engine.scheduling.inquiry import Inquiry, Script
from sagebench.engine.scheduling.progress import Observer
from sagebench.engine.store.folder import RunFolder
from sagebench.engine.store.history import History
from sagebench.engine.store.manifest import Manifest
from sagebench.preparing import Prepared, prepare_asking
from sagebench.session import RunResult, Session
from sagebench.sweepfile import SweepFile


@dataclass(frozen=True)
class Asked:
    answers: Mapping[str, Any]  # by key; the run's `answers` table has them too
    ended: bool  # the script ran to its end, though single questions may have failed
    result: RunResult  # its counts are of questions


def ask_models(
    run: str | os.PathLike[str],
    given: SweepFile,
    models: Sequence[str],
    script: Script,
    *,
    address: str | None = None,
    send_keys: bool = False,
    observer: Observer | None = None,
) -> Asked:
    """`given` has the models' endpoints, the concurrency, and a budget, which covers the whole run.

    Ray is started only if some question has no stored answer.
    """
    folder = RunFolder(run)
    manifest = folder.manifest()
    inquiries: list[Inquiry] = []

    def prepare(stored: Manifest | None, history: History) -> Prepared:
        inquiries.append(Inquiry(script, models, history.answers()))
        return prepare_asking(given, stored or manifest, models, inquiries[-1])

    result = Session(folder, address, send_keys, observer).run(prepare)
    return Asked(inquiries[-1].answers, inquiries[-1].ended, result)
