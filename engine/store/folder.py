"""The layout of a run folder, and a consistent look at it while a run goes on.

Each table is a folder of immutable parts, numbered without gaps. A part's name is the range of numbers
that it holds, so a compacted part names the parts that it replaces.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sagebench.engine.errors import InputError
from sagebench.engine.store.manifest import MANIFEST, Manifest
from sagebench.engine.store.records import TABLES, Table
from sagebench.engine.store.storage import Storage, open_storage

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
    files: dict[Table, list[str]]  # local paths, never empty: part 0 has the columns and no rows


class RunFolder:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.storage: Storage = open_storage(location)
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
        """The parts that count, in order, and those that a compacted part has replaced."""
        for _ in range(_LISTINGS):  # a listing that meets a writer can skip an entry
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
        self.manifest()
        with ExitStack() as stack:
            try:
                stack.enter_context(self.storage.reading())
                # Against the order of writing, so that no verdict lacks its dialogue.
                files = {table: self._local_files(table, stack) for table in reversed(TABLES)}
            except OSError as error:
                raise InputError(
                    f"Cannot read the run at {self.location}: {error.strerror or error}"
                ) from None
            yield Snapshot(self.manifest(), files)

    def _local_files(self, table: Table, stack: ExitStack) -> list[str]:
        for _ in range(_LISTINGS):
            if names := [part.name for part in self.parts(table)[0]]:
                try:
                    return stack.enter_context(self.storage.local_copies(names))
                except FileNotFoundError:
                    continue  # compacted meanwhile
        raise InputError(f"The run at {self.location} has lost the files of {table}/.")
