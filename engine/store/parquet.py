"""Records to Parquet and back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import pyarrow as pa
import pyarrow.json as pa_json
import pyarrow.parquet as pq

from sagebench.engine.store.records import RECORDS, Table

ROW_GROUP_BYTES = 16_000_000
_SCALARS = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def _arrow_type(annotation: Any) -> Any:
    if isinstance(annotation, UnionType):
        return _arrow_type(next(option for option in get_args(annotation) if option is not NoneType))
    if get_origin(annotation) is list:
        return pa.list_(_arrow_type(get_args(annotation)[0]))
    if is_dataclass(annotation):
        return pa.struct([(each.name, _arrow_type(each.type)) for each in fields(annotation)])
    return _SCALARS[annotation]


@cache
def schema(table: Table) -> Any:
    return pa.schema(_arrow_type(RECORDS[table]))


def encode(table: Table, lines: bytes) -> bytes:
    """A Parquet file of records given as JSON lines. Arrow parses them without holding the GIL."""
    if not lines:
        return _write(table, [])
    rows = pa_json.read_json(
        pa.BufferReader(lines),
        pa_json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        pa_json.ParseOptions(explicit_schema=schema(table), unexpected_field_behavior="error"),
    )
    return _write(table, rows.to_batches())


def merge(table: Table, files: Iterable[bytes]) -> bytes:
    return _write(table, (batch for data in files for batch in batches(data)))


def batches(data: bytes, columns: Sequence[str] | None = None, rows: int = 1024) -> Iterator[Any]:
    yield from pq.ParquetFile(pa.BufferReader(data)).iter_batches(rows, columns=columns, use_threads=False)


def _write(table: Table, source: Iterable[Any]) -> bytes:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema(table), compression="zstd", write_statistics=False) as writer:
        group: list[Any] = []
        size = 0
        for batch in source:
            group.append(batch)
            size += batch.nbytes
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
    return bytes(sink.getvalue().to_pybytes())
