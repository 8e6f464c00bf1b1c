"""The JSON that service agents and judges answer with: its shape, and how it is read."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from sagebench.engine.procedure.scenario import Fact, Scenario, Value, by_folded_name, fold, spell
from sagebench.engine.store.records import GRADES

GRADE_SCALE = (3, 6, 9)
MAX_OBJECT_STARTS = 200  # keeps a reply full of braces from taking quadratic time

_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_ABSENT: Any = object()


class Unreadable(Exception):
    """Says what is wrong with an answer, in words that its author can act on."""


@dataclass(slots=True)
class ServiceAnswer:
    """Names and values are in the scenario's spelling. Unknown ones stay as given, and are merely wrong."""

    chat: str
    labels: dict[str, Value | None]
    path: list[str]
    action: str | None
    outputs: dict[str, Value]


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
            if _get(candidate, key) is not _ABSENT:
                found = orjson.loads(json.dumps(candidate, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            position = start + 1
    if found is None:
        raise Unreadable(f'it holds no JSON object with "{key}"')
    return dict(found)


def _get(mapping: object, key: str) -> Any:
    if not isinstance(mapping, dict):
        return _ABSENT
    if key in mapping:
        return mapping[key]
    return next((value for name, value in mapping.items() if fold(name) == fold(key)), _ABSENT)


def _label(fact: Fact, given: Any) -> Value | None:
    if given is None or given is _ABSENT:
        return None
    if (value := fact.read(given)) is not None:
        return value
    # A list of one right value is no right value.
    text = orjson.dumps(given).decode() if isinstance(given, list | dict) else spell(given)
    return None if fold(text) in ("", "null") else text


class ServiceReader:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._nodes = by_folded_name(scenario.nodes) | {name: name for name in scenario.nodes}
        self._actions = Fact("Action", "choice", tuple(scenario.actions))

    def read(self, text: str) -> ServiceAnswer:
        answer = find_object(text, "chat")
        chat, finals = _get(answer, "chat"), _get(answer, "finals")
        if not isinstance(chat, str) or not chat.strip():
            raise Unreadable('"chat" is empty')
        if (action := _get(finals, "Action")) is _ABSENT:
            raise Unreadable('it has no "finals.Action"')
        labels, path = _get(answer, "classification_output"), _get(answer, "now_path")
        action = _label(self._actions, action)
        outputs = {name: _label(fact, _get(finals, name)) for name, fact in self._scenario.outputs.items()}
        return ServiceAnswer(
            chat=chat.strip(),
            labels={name: _label(fact, _get(labels, name)) for name, fact in self._scenario.fields.items()},
            path=[self._node(step) for step in path] if isinstance(path, list) else [],
            action=None if action is None else str(action),
            outputs={name: value for name, value in outputs.items() if value is not None},
        )

    def _node(self, step: object) -> str:
        if isinstance(step, str) and step in self._nodes:
            return self._nodes[step]
        return self._nodes.get(fold(step), spell(step))


def read_labels(scenario: Scenario, answer: Mapping[str, Any]) -> tuple[dict[str, Value | None], list[str]]:
    """A judge's labels, and the fields that it says were withheld."""
    given = _get(answer, "classification")
    if not isinstance(given, dict):
        raise Unreadable('"classification" is not an object')
    labels = {}
    for name, fact in scenario.fields.items():
        labels[name] = label = _label(fact, _get(given, name))
        if label is not None and fact.read(label) is None:
            raise Unreadable(f"{name} cannot be {label!r}")
    listed = answer.get("withheld")
    withheld = set(map(fold, listed)) if isinstance(listed, list) else ()
    return labels, [name for name in scenario.fields if withheld and fold(name) in withheld]


def read_grades(answer: Mapping[str, Any]) -> list[float]:
    given = _get(answer, "chat_quality")
    grades = []
    for name in GRADES:
        grade = _get(given, name)
        if grade not in GRADE_SCALE and grade not in ("3", "6", "9"):
            raise Unreadable(f"chat_quality.{name} must be 3, 6 or 9")
        grades.append(float(grade))
    return grades


def service_schema(scenario: Scenario) -> dict[str, Any]:
    action = _nullable({"type": "string", "enum": list(scenario.actions)})
    path = {"type": "array", "items": {"type": "string", "enum": list(scenario.nodes)}}
    return _object(
        classification_output=_object(**_fact_schemas(scenario.fields.values())),
        now_path=path,
        finals=_object(Action=action, **_fact_schemas(scenario.outputs.values())),
        chat={"type": "string"},
    )


def service_shape(scenario: Scenario) -> str:
    finals = ", ".join(f'"{name}": <value>' for name in scenario.outputs)
    return (
        f'{{"classification_output": {_fields_shape(scenario)}, "now_path": ["{scenario.start}", <step>, ...], '
        f'"finals": {{"Action": <action>{", " if finals else ""}{finals}}}, "chat": <your message to the customer>}}'
    )


def judge_schema(scenario: Scenario, label: bool, grade: bool) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    if label:
        parts["classification"] = _object(**_fact_schemas(scenario.fields.values()))
        parts["withheld"] = {"type": "array", "items": {"type": "string", "enum": list(scenario.fields)}}
    if grade:
        parts["chat_quality"] = _object(**{name: {"type": "integer", "enum": GRADE_SCALE} for name in GRADES})
    return _object(**parts)


def judge_shape(scenario: Scenario, label: bool, grade: bool) -> str:
    parts = [f'"classification": {_fields_shape(scenario)}, "withheld": []'] if label else []
    if grade:
        parts.append('"chat_quality": {' + ", ".join(f'"{name}": <grade>' for name in GRADES) + "}")
    return "{" + ", ".join(parts) + "}"


def _fields_shape(scenario: Scenario) -> str:
    return "{" + ", ".join(f'"{name}": <value>' for name in scenario.fields) + "}"


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _nullable(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "null"}]}


def _fact_schemas(facts: Iterable[Fact]) -> dict[str, Any]:
    schemas = {}
    for fact in facts:
        if fact.numeric:
            schema: dict[str, Any] = {"type": "integer" if fact.type == "int" else "number"}
        elif all(isinstance(value, bool) for value in fact.values):
            schema = {"type": "boolean"}
        else:
            schema = {"type": "string", "enum": [spell(value) for value in fact.values]}
        schemas[fact.name] = _nullable(schema)
    return schemas
