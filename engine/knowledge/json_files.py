"""JSON and JSON Lines files, and the entries in them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sagebench.engine.errors import InputError
from sagebench.engine.files.tables import unfenced
from sagebench.engine.files.text import read_text
from sagebench.engine.knowledge.entries import BODY_NAMES, TITLE_NAMES, Entry, from_fields, plain_name, tidy

JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
MAX_DEPTH = 50
PROSE_CHARACTERS = 60  # next to a list of records, a shorter text is skipped as metadata, such as a version


class _RepeatedKey(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise _RepeatedKey(key)
            seen.add(key)
    return mapping


# Numbers stay as they were written, so that 12.50 is the same text as in a CSV file.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False
)


def read_json(path: Path, max_bytes: int) -> Any:
    """The file's value, or the list of its values if there are several. The extension makes no difference."""
    text = unfenced(read_text(path, max_bytes))
    values, position = [], 0
    while True:
        while position < len(text) and text[position] in " \t\n,\ufeff":
            position += 1
        if position == len(text):
            break
        try:
            value, position = _DECODER.raw_decode(text, position)
            _check_depth(value, MAX_DEPTH)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at")
            if text.startswith(("//", "/*", "#"), error.pos):
                cause = "JSON has no comments"
            elif text.startswith(("]", "}"), error.pos) and text[: error.pos].rstrip().endswith(","):
                cause = "no comma may follow the last item"
            raise InputError(
                f"{path}:{error.lineno}: not valid JSON at column {error.colno}: {cause}."
            ) from None
        except _RepeatedKey as error:
            line = text.count("\n", 0, position) + 1
            raise InputError(
                f"{path}: an object from line {line} on has the key {error.args[0]!r} twice."
            ) from None
        except RecursionError:
            raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep.") from None
        values.append(value)
    return values[0] if len(values) == 1 else values


def _check_depth(value: Any, left: int) -> None:
    if isinstance(value, dict | list):
        if not left:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, str):
                _check_depth(item, left - 1)


def json_entries(value: Any) -> Iterator[Entry]:
    """Accepts `[record, ...]`, one record, `{"products": [record, ...]}` and `{title: text or record}`."""
    if isinstance(value, list):
        for item in value:
            yield from json_entries(item) if isinstance(item, list) else [_record(item)]
    elif not isinstance(value, dict) or _is_record(value):
        yield _record(value)
    else:
        wraps = any(map(_holds_records, value.values()))
        for key, item in value.items():
            if _holds_records(item):
                yield from json_entries(item)
            elif isinstance(item, dict):
                yield from_fields([*_fields(item, ""), ("key", key)])
            else:
                text = _record(item).text
                if not wraps or len(text) >= PROSE_CHARACTERS:
                    yield Entry(key, text)


def _is_record(mapping: dict[str, Any]) -> bool:
    names = {plain_name(key) for key, item in mapping.items() if isinstance(item, str)}
    if names.intersection(BODY_NAMES):
        return True
    return bool(names.intersection(TITLE_NAMES)) and not any(map(_holds_records, mapping.values()))


def _holds_records(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) for item in value)
    if not isinstance(value, dict) or not value or _is_record(value):
        return False
    return any(map(_holds_records, value.values())) or all(isinstance(item, dict) for item in value.values())


def _record(value: Any) -> Entry:
    return Entry("", tidy(value)) if isinstance(value, str) else from_fields(list(_fields(value, "")))


def _fields(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{name}.{key}" if name else key)
    elif not isinstance(value, list):
        yield name, _scalar(value)
    elif any(isinstance(item, dict | list) for item in value):
        for number, item in enumerate(value, 1):
            yield from _fields(item, f"{name}.{number}")
    else:
        yield name, ", ".join(filter(None, map(_scalar, value)))


def _scalar(value: str | bool | None) -> str:
    return str(value).lower() if isinstance(value, bool) else value or ""
