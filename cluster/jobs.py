"""Running a sagebench command as a Ray job: submitting it, following its log, and stopping it."""

import logging
import secrets
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from sagebench.cluster.requirements import requirements
from sagebench.cluster.runtime import changed_environment, token_refused
from sagebench.engine.errors import InputError
from sagebench.engine.models.secrets import public_url

REQUEST_TIMEOUT_S = (10, 60)  # to connect, and to answer
POLL_S = (0.25, 5.0)  # each poll fetches the whole log, so an older job is polled less often
UNREACHABLE_TIMEOUT_S = 120
STOP_GRACE_S = 30  # Ray's own three seconds are tight for the last writes to a bucket

# What Ray's client raises for a failed request. The exceptions of `requests` are OSErrors.
_REQUEST_ERRORS = (OSError, RuntimeError, ValueError, KeyError)


@dataclass(frozen=True)
class JobEnd:
    exit_code: int | None = None  # None unless the command itself exited
    stopped: bool = False
    problem: str | None = None  # why there is no exit code


class _Client(JobSubmissionClient):
    def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
        """Ray sets no timeout, and would wait for ever on a head node that is down."""
        return super()._do_request(method, endpoint, **{"timeout": REQUEST_TIMEOUT_S, **options})


class RayJob:
    def __init__(self, address: str, show_line: Callable[[str], None]) -> None:
        self.id = f"sagebench-{secrets.token_hex(4)}"
        self._address = public_url(address)
        self._show_line = show_line
        self._shown = 0
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
        logging.getLogger("ray._private.runtime_env.packaging").setLevel(logging.WARNING)
        try:
            # Ray prefers this variable, and then RAY_ADDRESS, to the address that it is passed.
            with changed_environment({"RAY_API_SERVER_ADDRESS": address}):
                self._client = _Client(address)
        except AuthenticationError:
            raise token_refused(self._address) from None
        except _REQUEST_ERRORS:
            raise InputError(
                f"No Ray dashboard answers at {self._address}. It listens on port 8265 of the head, and on "
                "loopback alone unless the head was started with --dashboard-host."
            ) from None

    def start(self, folder: Path, arguments: Sequence[str], install: bool) -> None:
        """`folder` holds the package and becomes the working directory. Pass no secrets: the dashboard shows all."""
        environment: dict[str, Any] = {
            "working_dir": str(folder),
            "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_GRACE_S)},
        }
        entrypoint = f"exec python -m sagebench {shlex.join(arguments)}"
        if install:
            environment["pip"] = requirements()
        else:
            entrypoint = f"python -m sagebench.cluster.requirements && {entrypoint}"
        try:
            self._client.submit_job(entrypoint=entrypoint, submission_id=self.id, runtime_env=environment)
        except _REQUEST_ERRORS as error:
            self.stop()  # the cluster may have accepted the job although the request failed
            raise InputError(f"The cluster at {self._address} did not take the job: {error}") from None

    def follow(self) -> JobEnd:
        """Shows the log until the job ends."""
        started = last_contact = time.monotonic()
        while True:
            try:
                details = self._client.get_job_info(self.id)
                ended = details.status.is_terminal()
                if ended and details.driver_agent_http_address is None:  # it never ran
                    return _job_end(details)
                if details.status is not JobStatus.PENDING:
                    self._show(self._client.get_job_logs(self.id), ended)
                if ended:
                    return _job_end(details)
                last_contact = time.monotonic()
            except _REQUEST_ERRORS as error:
                if time.monotonic() - last_contact > UNREACHABLE_TIMEOUT_S:
                    return JobEnd(problem=f"Lost touch with job {self.id}, which may still run: {error}")
            time.sleep(min(max(POLL_S[0], (time.monotonic() - started) / 100), POLL_S[1]))

    def stop(self) -> bool:
        """False if the cluster does not know the job, or does not answer."""
        with suppress(*_REQUEST_ERRORS):
            self._client.stop_job(self.id)
            return True
        return False

    def _show(self, log: str, ended: bool) -> None:
        lines = log.split("\n")
        if not (ended and lines[-1]):
            lines.pop()  # the last line is empty, or still being written
        for line in lines[self._shown :]:
            self._shown += 1
            self._show_line(line)


def _job_end(details: JobDetails) -> JobEnd:
    code = details.driver_exit_code
    if details.status is JobStatus.STOPPED:
        return JobEnd(stopped=True)
    if code is None:
        return JobEnd(problem=f"The job failed: {details.message}")
    if code < 0:
        return JobEnd(problem=f"The job was killed by signal {-code}.")
    return JobEnd(code)
