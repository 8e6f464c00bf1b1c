"""Quoting and escaping for SQL text."""

from collections.abc import Iterable, Mapping, Sequence

import orjson


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_list(paths: Iterable[str]) -> str:
    """A SQL list of paths. DuckDB treats every path as a glob, so glob characters are escaped."""
    brackets = str.maketrans({"[": "[[]", "*": "[*]", "?": "[?]"})
    return f"[{', '.join(literal(path.translate(brackets)) for path in paths)}]"


def select_rows(columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> str:
    """A query that yields the rows, given each column's SQL type. Far quicker than inserting them."""
    data = orjson.dumps([dict(zip(columns, row, strict=True)) for row in rows]).decode()
    shape = orjson.dumps([columns]).decode()
    return f"SELECT unnest(from_json_strict({literal(data)}, {literal(shape)}), max_depth := 2)"
