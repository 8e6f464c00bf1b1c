"""A run under s3://, reached through pyarrow. Credentials, region and endpoint are the usual AWS_* ones."""

import os
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from pyarrow import fs

from sagebench.engine.errors import InputError
from sagebench.engine.store.storage import WRITER_LOCK, in_use

HEARTBEAT_S = 2.0
STALE_AFTER_S = 10.0
TRUSTED_S = 5.0  # after a longer pause or outage, a writer checks that the lock is still its own
SETTLE_S = 1.0
PARALLEL_REQUESTS = 16


def prefix_of(uri: str) -> str:
    """The bucket and the path in it."""
    prefix = uri.removeprefix("s3://").rstrip("/")
    bucket, *path = prefix.split("/")
    if "@" in bucket or "?" in prefix:  # the URI is not repeated, since it may hold a key
        raise InputError("An s3:// URI takes no credentials or options. Give those in the AWS_* variables.")
    if not bucket or not path or {"", ".", ".."} & set(path):
        raise InputError(f"Give a run its own prefix in the bucket, as in s3://{bucket or 'bucket'}/run.")
    return prefix


class Bucket:
    def __init__(self, uri: str) -> None:
        self.location = uri.rstrip("/")
        self._prefix = prefix_of(uri)
        self._files = fs.S3FileSystem(
            region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
            endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
            request_timeout=30,
            connect_timeout=10,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=5),
            allow_delayed_open=True,  # one put for a small file, not a multipart upload
        )
        self._holder: str | None = None
        self._renewed_at = 0.0  # by the wall clock, which goes on while a laptop sleeps
        self._renewing = threading.Lock()
        self._lock_lost = False

    def read(self, name: str) -> bytes:
        with self._files.open_input_stream(f"{self._prefix}/{name}", compression=None) as stream:
            return bytes(stream.read())

    def write(self, name: str, data: bytes) -> None:
        self._keep_lock(TRUSTED_S)
        self._put(name, data)

    def sizes(self, folder: str) -> dict[str, int]:
        selector = fs.FileSelector(f"{self._prefix}/{folder}".rstrip("/"), allow_not_found=True)
        entries = self._files.get_file_info(selector)
        return {entry.base_name: entry.size or 0 for entry in entries if not entry.base_name.startswith(".")}

    def discard(self, names: Sequence[str]) -> bool:
        self._keep_lock(TRUSTED_S)
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            list(pool.map(self._delete, names))
        return True

    def reading(self) -> nullcontext[None]:
        """Readers may lack the right to write, so they take no lock; they list again if a part has gone."""
        return nullcontext()

    @contextmanager
    def local_copies(self, names: Sequence[str]) -> Iterator[list[str]]:
        with tempfile.TemporaryDirectory(prefix="sagebench-") as folder:

            def download(name: str) -> str:
                copy = Path(folder, name.replace("/", "-"))
                copy.write_bytes(self.read(name))
                return str(copy)

            with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
                paths = list(pool.map(download, names))
            yield paths

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A bucket has no locks. The writer keeps rewriting an object; one that stops changing is free."""
        holder = f"process {os.getpid()} on {os.uname().nodename}, {secrets.token_hex(4)}"
        self._wait_until_stale()
        self._stamp(holder)
        time.sleep(SETTLE_S)  # of two runs that start together, the later write wins
        if (winner := self._lock_holder()) != holder:
            raise in_use(self.location, winner)
        self._holder = holder
        released = threading.Event()
        heartbeat = threading.Thread(target=self._keep_renewing, args=(released,), daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            released.set()
            heartbeat.join()
            with suppress(OSError):
                self._keep_lock(TRUSTED_S)
                self._delete(WRITER_LOCK)
            self._holder = None

    def _put(self, name: str, data: bytes) -> None:
        with self._files.open_output_stream(f"{self._prefix}/{name}", compression=None) as stream:
            stream.write(data)

    def _delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_file(f"{self._prefix}/{name}")

    def _lock_text(self) -> str:
        try:
            return self.read(WRITER_LOCK).decode()
        except FileNotFoundError:
            return ""

    def _lock_holder(self) -> str:
        return self._lock_text().partition("\n")[0]

    def _stamp(self, holder: str) -> None:
        now = time.time()
        self._put(WRITER_LOCK, f"{holder}\n{now:.3f}".encode())
        self._renewed_at = now

    def _keep_lock(self, older_than: float) -> None:
        """Renews our lock if it is `older_than` seconds old. Raises if another run has taken it."""
        with self._renewing:
            if self._holder and not self._lock_lost and time.time() - self._renewed_at >= older_than:
                self._lock_lost = self._lock_holder() != self._holder
                if not self._lock_lost:
                    self._stamp(self._holder)
        if self._lock_lost:
            raise OSError("another run has taken over this run's lock")

    def _wait_until_stale(self) -> None:
        seen, deadline = self._lock_text(), time.monotonic() + STALE_AFTER_S
        while seen and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_S / 4)
            now = self._lock_text()
            if now and now != seen:
                raise in_use(self.location, now.partition("\n")[0])
            seen = now

    def _keep_renewing(self, released: threading.Event) -> None:
        while not released.wait(HEARTBEAT_S):
            with suppress(OSError):  # the writer meets the same outage, and reports it
                self._keep_lock(0)
