"""Putting keyed questions about a run to models, with the run's limits, budget and resume."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sagebench.engine.builtin_names import is_builtin
from sagebench.engine.errors import InputError
from sagebench.engine.runtime.executor import Executor
from sagebench.engine.runtime.progress import Observer
from sagebench.engine.runtime.questions import QuestionQueue, Script
from sagebench.engine.runtime.setup import Setup
from sagebench.engine.sampling.plan import Plan
from sagebench.engine.store.folder import RunFolder
from sagebench.engine.store.history import History
from sagebench.engine.store.manifest import Manifest
from sagebench.engine.templates import bundled_prompts
from sagebench.preparation.manifest import describe_prices
from sagebench.preparation.prepare import Prepared
from sagebench.preparation.roles import models_of
from sagebench.preparation.sweep_file import SweepFile
from sagebench.session import RunResult, Session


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
    executor: Executor,
    observer: Observer | None = None,
) -> Asked:
    """`given` has the models' endpoints, the concurrency, and a budget, which covers the whole run.

    The executor is started only if some question has no stored answer.
    """
    folder = RunFolder(run)
    manifest = folder.manifest()
    queues: list[QuestionQueue] = []

    def prepare(stored: Manifest | None, history: History) -> Prepared:
        queues.append(QuestionQueue(script, models, history.answers()))
        return _prepare(given, stored or manifest, models, queues[-1])

    result = Session(folder, executor, observer).run(prepare)
    return Asked(queues[-1].answers, queues[-1].ended, result)


def _prepare(given: SweepFile, stored: Manifest, names: Sequence[str], queue: QuestionQueue) -> Prepared:
    """The sweep gives the models, their limits and the budget. The run's own description stays as it is."""
    if programs := [name for name in names if is_builtin(name) or given.plugin(name)]:
        raise InputError(f"{programs[0]} is a program. This needs a model.")
    models = models_of(given, {"judge": names})
    plan = Plan(given.sweep, {})
    setup = Setup(
        given.sweep,
        plan,
        [],
        bundled_prompts(),
        stored.user,
        [],
        stored.panel,
        models,
        {},
        stored.sessions + 1,
        simulates=False,
    )
    manifest = replace(stored, prices=stored.prices | describe_prices(models), sessions=setup.session)
    return Prepared(setup, manifest, queue)
