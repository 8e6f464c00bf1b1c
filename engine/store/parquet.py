"""Records to Parquet and back. A part that an earlier release wrote may lack columns, or need migrating."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json as pa_json
import pyarrow.parquet as pq

from sagebench.engine.store.migrations import FORMAT_VERSION, part_migrations
from sagebench.engine.store.records import Table, column_types

ROW_GROUP_BYTES = 16_000_000
BATCH_ROWS = 1024

_FORMAT_KEY = b"sagebench_format"  # in a part's metadata; format 1 has none
_SCALARS = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def schema(table: Table) -> Any:
    return pa.schema(_arrow_type(column_types(table)), {_FORMAT_KEY: str(FORMAT_VERSION)})


def encode(table: Table, lines: bytes) -> bytes:
    """A Parquet file of records given as JSON lines. Arrow parses them without holding the GIL."""
    columns, sink, batches = schema(table), pa.BufferOutputStream(), []
    if lines:
        batches = pa_json.read_json(
            pa.BufferReader(lines),
            pa_json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pa_json.ParseOptions(explicit_schema=columns, unexpected_field_behavior="error"),
        ).to_batches()
    _write(sink, columns, batches)
    return bytes(sink.getvalue())


def merge(table: Table, files: Iterable[bytes]) -> bytes:
    """One file in today's format with the rows of all. Raises ValueError rather than drop a column."""
    sink = pa.BufferOutputStream()
    merge_into(sink, table, files)
    return bytes(sink.getvalue())


def merge_into(sink: Any, table: Table, files: Iterable[bytes]) -> None:
    columns = schema(table)
    _write(sink, columns, (_filled(batch, columns) for data in files for batch in _migrated(table, data)))


def format_of(data: bytes) -> int:
    return int((pq.read_schema(pa.BufferReader(data)).metadata or {}).get(_FORMAT_KEY, 1))


def _migrated(table: Table, data: bytes) -> Iterator[Any]:
    steps = part_migrations(table, format_of(data))
    for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(BATCH_ROWS, use_threads=False):
        for step in steps:
            batch = step(batch)
        yield batch


def _filled(batch: Any, columns: Any) -> Any:
    """With nulls for the columns that it lacks. The cast does the same for the fields of nested records."""
    if batch.schema.equals(columns):
        return batch
    if not pa.unify_schemas([columns, batch.schema]).equals(columns):
        raise ValueError("it has columns that this sagebench does not know")
    present = dict(zip(batch.schema.names, batch.columns, strict=True))
    arrays = [present.get(name, pa.nulls(len(batch))) for name in columns.names]
    return pa.record_batch(arrays, columns.names).cast(columns)


def _arrow_type(kind: Any) -> Any:
    if isinstance(kind, list):
        return pa.list_(_arrow_type(kind[0]))
    if isinstance(kind, dict):
        return pa.struct({name: _arrow_type(each) for name, each in kind.items()})
    return _SCALARS[kind]


def _write(sink: Any, columns: Any, batches: Iterable[Any]) -> None:
    with pq.ParquetWriter(sink, columns, compression="zstd", write_statistics=False) as writer:
        group: list[Any] = []
        size = 0
        for batch in batches:
            group.append(batch)
            size += batch.nbytes
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
