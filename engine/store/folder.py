"""The layout of a run folder, and a consistent snapshot of it while a run goes on.

Each table is a folder of immutable parts, numbered without gaps. A part's name is the range of numbers
that it holds, so a compacted part names the parts that it replaces.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sagebench.engine.errors import InputError
from sagebench.engine.store.disk import Disk
from sagebench.engine.store.manifest import MANIFEST, Manifest
from sagebench.engine.store.migrations import part_migrations
from sagebench.engine.store.records import TABLES, Table, columns_digest
from sagebench.engine.store.storage import Storage

_PART_NAME = re.compile(r"(\d{8})-(\d{8})\.parquet")
_LISTINGS = 5


@dataclass(frozen=True)
class PartFile:
    table: Table
    first: int
    last: int
    size: int = 0

    @property
    def name(self) -> str:
        return f"{self.table}/{self.first:08}-{self.last:08}.parquet"


@dataclass(frozen=True)
class Snapshot:
    manifest: Manifest
    files: dict[Table, list[str]]  # local paths in today's format; some may lack newer columns


class RunFolder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.storage: Storage = _open_storage(location)
        self.location = self.storage.location

    def stored_manifest(self) -> Manifest | None:
        try:
            return Manifest.decode(self.storage.read(MANIFEST), self.location)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"Cannot read the run at {self.location}: {error.strerror or error}") from None

    def manifest(self) -> Manifest:
        if (manifest := self.stored_manifest()) is None:
            raise InputError(f"There is no run at {self.location}: it has no {MANIFEST}.")
        return manifest

    def parts(self, table: Table) -> tuple[list[PartFile], list[PartFile]]:
        """The live parts, in order, and those that a compacted part has replaced."""
        for _ in range(_LISTINGS):  # a listing made during a write can skip an entry
            sizes = self.storage.sizes(table)
            matches = filter(None, map(_PART_NAME.fullmatch, sizes))
            found = [PartFile(table, int(match[1]), int(match[2]), sizes[match[0]]) for match in matches]
            live: list[PartFile] = []
            replaced: list[PartFile] = []
            expected = 0
            for part in sorted(found, key=lambda part: (part.first, -part.last)):
                if part.first > expected:
                    break
                (live if part.first == expected else replaced).append(part)
                expected = live[-1].last + 1
            else:
                return live, replaced
        raise InputError(
            f"The run at {self.location} has lost a file: part {expected} of {table}/ is missing."
        )

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """The run as it is now. Its files stay readable until the block ends."""
        oldest = self.manifest().parts_format
        with ExitStack() as stack:
            try:
                stack.enter_context(self.storage.reading())
                # In the reverse order of writing, so that no verdict lacks its dialogue.
                files = {table: self._local_files(table, stack) for table in reversed(TABLES)}
            except OSError as error:
                raise InputError(
                    f"Cannot read the run at {self.location}: {error.strerror or error}"
                ) from None
            outdated = [table for table in TABLES if part_migrations(table, oldest)]
            files |= {table: [self._copy(table, files[table], stack)] for table in outdated}
            manifest = self.manifest()
            if manifest.columns != columns_digest():
                # An empty part supplies the columns that all others lack.
                files = {table: [self._copy(table, [], stack), *paths] for table, paths in files.items()}
            yield Snapshot(manifest, files)

    def _copy(self, table: Table, paths: Sequence[str], stack: ExitStack) -> str:
        """These parts as one temporary file in today's format, since reading must leave the run as it is."""
        from sagebench.engine.store import parquet  # slow to import

        copy = f"{stack.enter_context(tempfile.TemporaryDirectory(prefix='sagebench-'))}/{table}.parquet"
        try:
            parquet.merge_into(copy, table, (Path(path).read_bytes() for path in paths))
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"Cannot read {table}/ of the run at {self.location}: {error}") from None
        return copy

    def _local_files(self, table: Table, stack: ExitStack) -> list[str]:
        for _ in range(_LISTINGS):
            if names := [part.name for part in self.parts(table)[0]]:
                try:
                    return stack.enter_context(self.storage.local_copies(names))
                except FileNotFoundError:
                    continue  # compacted meanwhile
        raise InputError(f"The run at {self.location} has lost the files of {table}/.")


def _open_storage(location: str | os.PathLike[str]) -> Storage:
    text = os.fspath(location)
    if text.startswith("s3://"):
        from sagebench.engine.store.bucket import Bucket  # slow to import

        return Bucket(text)
    if "://" in text.removeprefix("file://"):
        raise InputError(f"A run lives in a folder or under s3://, not at {text}.")
    return Disk(Path(text.removeprefix("file://")).expanduser())
