"""Writing values into SQL so that they stay values."""

from collections.abc import Iterable, Mapping, Sequence

import orjson


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_list(paths: Iterable[str]) -> str:
    """DuckDB takes every path for a pattern, so the characters of patterns are bracketed."""
    brackets = str.maketrans({"[": "[[]", "*": "[*]", "?": "[?]"})
    return f"[{', '.join(literal(path.translate(brackets)) for path in paths)}]"


def select_rows(columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> str:
    """A query that yields the rows, given each column's SQL type. Far quicker than inserting them."""
    data = orjson.dumps([dict(zip(columns, row, strict=True)) for row in rows]).decode()
    shape = orjson.dumps([columns]).decode()
    return f"SELECT unnest(from_json_strict({literal(data)}, {literal(shape)}), max_depth := 2)"
