"""The workflows that call models: running a sweep, and judging a run anew."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sagebench.cluster.driver import drive
from sagebench.cluster.runtime import cluster_address
from sagebench.engine.errors import InputError, suggest
from sagebench.engine.models.secrets import unusable_variables
from sagebench.engine.scheduling.coordinator import Coordinator
from sagebench.engine.scheduling.progress import Ending, Observer, Progress
from sagebench.engine.scheduling.setup import Selection, Setup
from sagebench.engine.store.folder import RunFolder
from sagebench.engine.store.history import History
from sagebench.engine.store.manifest import Manifest
from sagebench.engine.store.writer import Writer
from sagebench.preparing import Prepared, check_budget, prepare_rejudge, prepare_run
from sagebench.sweepfile import Flags, SweepFile, SweepSource

_log = logging.getLogger("sagebench")


@dataclass(frozen=True)
class RunResult:
    location: str
    status: Ending
    planned: int  # dialogues in the part of the plan that was asked for
    done: int
    failures: Mapping[str, int]  # in this session, by kind
    errors: Mapping[str, str]  # the first of each kind
    parked: Mapping[str, str]  # model -> reason
    spent_usd: float  # as a budget counts it; without a budget, this session's alone


class _Logger:
    def note(self, text: str) -> None:
        _log.info("%s", text)

    def warn(self, text: str) -> None:
        _log.warning("%s", text)

    def update(self, progress: Progress) -> None:
        """A program reads its progress from the run folder."""


def run_sweep(
    sweep: SweepSource,
    out: str | os.PathLike[str],
    *,
    only: Sequence[str] = (),
    defer_judging: bool = False,
    address: str | None = None,
    send_keys: bool = False,
    flags: Flags | None = None,
    observer: Observer | None = None,
) -> RunResult:
    """Runs a sweep (a file, or a mapping of the same keys) into `out`, or resumes it there."""
    given = SweepFile(sweep, flags)
    selection = Selection(select(given, only), judge=not defer_judging)

    def prepare(stored: Manifest | None, history: History) -> Prepared:
        prepared = prepare_run(given, stored, history)
        if stored is None and (send_keys or cluster_address(address) is None):
            _require_some_key(prepared.setup, selection)
        return prepared

    return _session(RunFolder(out), prepare, selection, address, send_keys, observer or _Logger())


def select(given: SweepFile, only: Sequence[str]) -> list[str]:
    """The service models to run now."""
    only = [only] if isinstance(only, str) else only
    for name in only:
        if name not in given.sweep.service:
            raise InputError(f"--only {name}: no such service model. {suggest(name, given.sweep.service)}")
    return [name for name in given.sweep.service if name in only or not only]


def rejudge(
    run: str | os.PathLike[str],
    sweep: SweepSource,
    *,
    address: str | None = None,
    send_keys: bool = False,
    flags: Flags | None = None,
    observer: Observer | None = None,
) -> RunResult:
    """Judges a run's stored dialogues with the sweep's panel. Earlier verdicts stay."""
    folder = RunFolder(run)
    manifest = folder.manifest()
    service = manifest.service
    as_before = {key: manifest.sweep[key] for key in ("scored_turns", "blind_labels")}
    given = SweepFile(sweep, flags, fallback={"service": service, **as_before})

    def prepare(stored: Manifest | None, history: History) -> Prepared:
        return prepare_rejudge(given, stored or manifest, history)

    return _session(
        folder, prepare, Selection(service, talk=False), address, send_keys, observer or _Logger()
    )


def _session(
    folder: RunFolder,
    prepare: Callable[[Manifest | None, History], Prepared],
    selection: Selection,
    address: str | None,
    send_keys: bool,
    observer: Observer,
) -> RunResult:
    _refuse_vanishing(folder.location)
    history, prepared = History({}), None
    if folder.stored_manifest() is None:  # bad input must leave no folder behind
        prepared = prepare(None, history)
        check_budget(prepared.setup, lambda _: None)
    with ExitStack() as locked:
        try:
            locked.enter_context(folder.storage.writing())
        except OSError as error:
            raise InputError(f"Cannot write to {folder.location}: {error.strerror or error}.") from None
        with ExitStack() as reading:
            stored = folder.stored_manifest()
            if stored or not prepared:
                history = History(reading.enter_context(folder.snapshot()).files)
                prepared = prepare(stored, history)
            setup = prepared.setup
            check_budget(setup, observer.warn)
            for text in prepared.notes:
                observer.note(text)
            for text in prepared.warnings:
                observer.warn(text)
            history.find_unjudged(setup.panel)
            writer = Writer(folder)
            coordinator = Coordinator(setup, selection, history, prepared.manifest, writer, observer)
            writer.save_manifest(prepared.manifest)
            if not (selection.judge and history.unjudged_by):
                reading.close()  # so that compaction may delete what it replaces
            progress = coordinator.progress
            left = progress.total - progress.done
            observer.note(f"{_absolute(folder.location)}: {left:,} of {progress.total:,} dialogues to go.")
            drive(coordinator, writer, address, send_keys)
        if not coordinator.interrupted:
            writer.compact()
    return RunResult(
        folder.location,
        coordinator.ending(),
        progress.total,
        progress.done,
        dict(progress.failures),
        progress.errors,
        progress.parked,
        progress.spent_usd,
    )


def _require_some_key(setup: Setup, selection: Selection) -> None:
    problems = {name: unusable_variables(model, os.environ) for name, model in setup.models.items()}
    for names in ([setup.user], selection.models):
        if all(problems.get(name) for name in names):
            raise InputError("\n".join(f"{name}: {problems[name]}." for name in names))


def _absolute(location: str) -> str:
    return location if "://" in location else str(Path(location).resolve())


def _refuse_vanishing(location: str) -> None:
    if {"runtime_resources", "working_dir_files"} <= set(Path(_absolute(location)).parts):
        raise InputError(
            f"{location} resolves to {_absolute(location)}, inside the job's temporary working directory, which "
            "Ray deletes. Give --out an absolute path on lasting storage, or an s3:// URI."
        )
