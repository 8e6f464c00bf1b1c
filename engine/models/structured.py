"""Structured output: JSON schemas to ask for, and finding the JSON in what a model wrote."""

import json
from typing import Any

import orjson

from sagebench.engine.values import fold

MAX_OBJECT_STARTS = 200  # keeps a reply full of braces from taking quadratic time

_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)

ABSENT: Any = object()


class Unreadable(Exception):
    """Says what is wrong with an answer, in words that its author can act on."""


def find_object(text: str, key: str) -> dict[str, Any]:
    """The last JSON object with this key, whatever fences or prose surround it."""
    try:
        whole = orjson.loads(text)
        if isinstance(whole, dict) and key in whole:
            return whole
    except orjson.JSONDecodeError:
        pass
    found, position = None, 0
    for _ in range(MAX_OBJECT_STARTS):
        if (start := text.find("{", position)) < 0:
            break
        try:
            candidate, position = _LENIENT.raw_decode(text, start)
            if get_key(candidate, key) is not ABSENT:
                found = orjson.loads(json.dumps(candidate, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            position = start + 1
    if found is None:
        raise Unreadable(f'it holds no JSON object with "{key}"')
    return dict(found)


def get_key(mapping: object, key: str) -> Any:
    if not isinstance(mapping, dict):
        return ABSENT
    if key in mapping:
        return mapping[key]
    return next((value for name, value in mapping.items() if fold(name) == fold(key)), ABSENT)


def closed_object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def nullable(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "null"}]}
