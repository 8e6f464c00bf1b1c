"""The JSON that service agents and judges are asked for: as a schema for servers, and as a sketch for prompts."""

from collections.abc import Iterable
from typing import Any

from sagebench.engine.models.structured import closed_object, nullable
from sagebench.engine.procedure.scenario import Fact, Scenario
from sagebench.engine.simulation.answers import GRADE_SCALE
from sagebench.engine.store.records import GRADES


def service_schema(scenario: Scenario) -> dict[str, Any]:
    action = nullable({"type": "string", "enum": list(scenario.actions)})
    # Without a bound, a weak model lists nodes until its output is cut off.
    path = {
        "type": "array",
        "items": {"type": "string", "enum": list(scenario.nodes)},
        "maxItems": len(scenario.steps),
    }
    return closed_object(
        classification_output=closed_object(**_fact_schemas(scenario.fields.values())),
        now_path=path,
        finals=closed_object(Action=action, **_fact_schemas(scenario.outputs.values())),
        chat={"type": "string"},
    )


def service_shape(scenario: Scenario) -> str:
    finals = ", ".join(f'"{name}": <value>' for name in scenario.outputs)
    return (
        f'{{"classification_output": {_fields_shape(scenario)}, "now_path": ["{scenario.start}", <step>, ...], '
        f'"finals": {{"Action": <action>{", " if finals else ""}{finals}}}, "chat": <your message to the customer>}}'
    )


def labels_schema(scenario: Scenario) -> dict[str, Any]:
    return closed_object(classification_output=closed_object(**_fact_schemas(scenario.fields.values())))


def labels_shape(scenario: Scenario) -> str:
    return f'{{"classification_output": {_fields_shape(scenario)}}}'


def reply_schema() -> dict[str, Any]:
    return closed_object(chat={"type": "string"})


def judge_schema(scenario: Scenario, label: bool, grade: bool, tools: bool, plain: bool) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    if label:
        parts["classification"] = closed_object(**_fact_schemas(scenario.fields.values()))
        parts["withheld"] = {"type": "array", "items": {"type": "string", "enum": list(scenario.fields)}}
        parts |= {"uncovered_request": {"type": "boolean"}} if tools else {}
    if grade and plain:
        parts["action"] = nullable({"type": "string", "enum": list(scenario.actions)})
    if grade:
        parts["chat_quality"] = closed_object(
            **{name: {"type": "integer", "enum": GRADE_SCALE} for name in GRADES}
        )
    return closed_object(**parts)


def judge_shape(scenario: Scenario, label: bool, grade: bool, tools: bool, plain: bool) -> str:
    parts = [f'"classification": {_fields_shape(scenario)}, "withheld": []'] if label else []
    if label and tools:
        parts.append('"uncovered_request": false')
    if grade and plain:
        parts.append('"action": <action>')
    if grade:
        parts.append('"chat_quality": {' + ", ".join(f'"{name}": <grade>' for name in GRADES) + "}")
    return "{" + ", ".join(parts) + "}"


def _fields_shape(scenario: Scenario) -> str:
    return "{" + ", ".join(f'"{name}": <value>' for name in scenario.fields) + "}"


def _fact_schemas(facts: Iterable[Fact]) -> dict[str, Any]:
    return {fact.name: nullable(fact.json_schema()) for fact in facts}
