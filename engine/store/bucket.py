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
SETTLE_S = 1.0
PARALLEL_REQUESTS = 16


class Bucket:
    def __init__(self, uri: str) -> None:
        self.location = uri.rstrip("/")
        self._prefix = self.location.removeprefix("s3://")
        if "/" not in self._prefix:
            raise InputError(
                f"Give a run its own prefix in the bucket, as in s3://{self._prefix or 'bucket'}/run."
            )
        self._files = fs.S3FileSystem(
            region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
            endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
            request_timeout=30,
            connect_timeout=10,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=5),
            allow_delayed_open=True,  # one put for a small file, not a multipart upload
        )
        self._lock_lost = False

    def read(self, name: str) -> bytes:
        with self._files.open_input_stream(f"{self._prefix}/{name}", compression=None) as stream:
            return bytes(stream.read())

    def write(self, name: str, data: bytes) -> None:
        if self._lock_lost:
            raise OSError("another run has taken over this run's lock")
        with self._files.open_output_stream(f"{self._prefix}/{name}", compression=None) as stream:
            stream.write(data)

    def sizes(self, folder: str) -> dict[str, int]:
        selector = fs.FileSelector(f"{self._prefix}/{folder}".rstrip("/"), allow_not_found=True)
        entries = self._files.get_file_info(selector)
        return {entry.base_name: entry.size or 0 for entry in entries if not entry.base_name.startswith(".")}

    def discard(self, names: Sequence[str]) -> bool:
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
        self.write(WRITER_LOCK, holder.encode())
        time.sleep(SETTLE_S)  # of two runs that start together, the later write wins
        if (winner := self._lock_text()) != holder:
            raise in_use(self.location, winner.partition("\n")[0])
        released = threading.Event()
        heart = threading.Thread(target=self._beat, args=(holder, released), daemon=True)
        heart.start()
        try:
            yield
        finally:
            released.set()
            heart.join()
            if not self._lock_lost:
                with suppress(OSError):
                    self._delete(WRITER_LOCK)

    def _delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_file(f"{self._prefix}/{name}")

    def _lock_text(self) -> str:
        try:
            return self.read(WRITER_LOCK).decode()
        except FileNotFoundError:
            return ""

    def _wait_until_stale(self) -> None:
        seen, deadline = self._lock_text(), time.monotonic() + STALE_AFTER_S
        while seen and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_S / 4)
            now = self._lock_text()
            if now and now != seen:
                raise in_use(self.location, now.partition("\n")[0])
            seen = now

    def _beat(self, holder: str, released: threading.Event) -> None:
        while not released.wait(HEARTBEAT_S):
            with suppress(OSError):  # the writer meets the same outage, and reports it
                if self._lock_text().partition("\n")[0] != holder:
                    self._lock_lost = True
                    return
                self.write(WRITER_LOCK, f"{holder}\n{time.time()}".encode())
