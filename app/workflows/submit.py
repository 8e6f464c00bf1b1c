"""The workflow of `sagebench submit`: check a sweep here, then run it as a job on a Ray cluster."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sagebench.cluster.jobs import JobEnd, RayJob
from sagebench.cluster.requirements import LACKING_EXIT
from sagebench.engine.errors import InputError
from sagebench.engine.models.secrets import public_url
from sagebench.engine.models.settings import checked_url
from sagebench.engine.store.bucket import prefix_of
from sagebench.engine.store.history import History
from sagebench.preparation.prepare import check_budget, prepare_run
from sagebench.preparation.sweep_file import SweepFile
from sagebench.workflows.packaging import SWEEP, pack_package, pack_sweep


@dataclass(frozen=True)
class Submission:
    sweep: SweepFile
    out: str
    address: str
    run_flags: Sequence[str] = ()  # they show in the job's metadata
    install: bool | None = None  # the dependencies, on every node; None: if the head lacks some


def submit_sweep(
    submission: Submission, note: Callable[[str], None], show_line: Callable[[str], None]
) -> JobEnd:
    _check_address(submission.address)
    _check_out(submission.out)
    setup = prepare_run(submission.sweep, None, History({})).setup
    check_budget(setup, lambda _: None)  # the job gives the warnings
    with tempfile.TemporaryDirectory(prefix="sagebench-job-") as scratch:
        folder = Path(scratch)
        pack_package(folder)
        pack_sweep(submission.sweep, setup, folder)
        outcome = _run_job(submission, folder, bool(submission.install), note, show_line)
        if outcome.exit_code != LACKING_EXIT:
            return outcome
        if submission.install is False:
            raise InputError("Install these packages on the nodes, or leave out --no-install.")
        return _run_job(submission, folder, True, note, show_line)


def _run_job(
    submission: Submission,
    folder: Path,
    install: bool,
    note: Callable[[str], None],
    show_line: Callable[[str], None],
) -> JobEnd:
    job = RayJob(submission.address, show_line)
    try:
        job.start(folder, ["run", SWEEP, "--out", submission.out, *submission.run_flags], install)
        note(f"Submitted job {job.id}. Ctrl-C stops it; if this terminal closes, it goes on.")
        if install:
            note("Ray first installs sagebench's dependencies with each node's pip, which can take minutes.")
        return job.follow()
    except KeyboardInterrupt:
        if not job.stop():
            note(f"The cluster did not confirm that job {job.id} stops. Check with `ray job status`.")
            raise
        note(f"Stopping job {job.id}.")
        return job.follow()


def _check_address(address: str) -> None:
    try:
        checked_url(address)
    except ValueError:
        raise InputError(
            f"--address {public_url(address)}: expected the URL of the cluster's dashboard, such as "
            "http://head:8265. To join a head's host:port, use `sagebench run --address`."
        ) from None


def _check_out(out: str) -> None:
    if out.startswith("s3://"):
        prefix_of(out)
    elif not out.removeprefix("file://").startswith("/"):
        raise InputError(
            f"--out {out}: give an absolute path on the head node's lasting storage, or an s3:// URI. "
            "A relative path would lie in the job's temporary working directory, which Ray deletes."
        )
