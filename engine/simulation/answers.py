"""Reading the JSON that service agents and judges answer with."""

from collections.abc import Callable, Mapping
from typing import Any

import orjson

from sagebench.engine.models.structured import ABSENT, Unreadable, find_object, get_key
from sagebench.engine.models.wire import Completion
from sagebench.engine.procedure.scenario import Fact, Scenario, by_folded_name
from sagebench.engine.simulation.roles import Answer, Ballot
from sagebench.engine.store.records import GRADES
from sagebench.engine.values import Value, fold, spell

GRADE_SCALE = (3, 6, 9)


def _label(fact: Fact, given: Any) -> Value | None:
    if given is None or given is ABSENT:
        return None
    if (value := fact.read(given)) is not None:
        return value
    # A list of one right value is no right value.
    text = orjson.dumps(given).decode() if isinstance(given, list | dict) else spell(given)
    return None if fold(text) in ("", "null") else text


def answer_from(completion: Completion, read: Callable[[str], Answer]) -> Answer:
    """What `read` makes of the text, or else the breach."""
    try:
        answer = (
            read(completion.text) if completion.finish == "stop" else Answer(None, breach=completion.finish)
        )
    except Unreadable as problem:
        answer = Answer(None, breach="format_error", error=f"unreadable: {problem}")
    answer.raw_output, answer.reasoning = completion.text, completion.reasoning
    return answer


def read_plain(text: str) -> Answer:
    """For an agent that only chats."""
    if not text.strip():
        raise Unreadable("it is empty")
    return Answer(text.strip(), concluded=None)


class ServiceReader:
    """Names and values come out in the scenario's spelling. Unknown ones stay as given, and are merely wrong."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._nodes = by_folded_name(scenario.nodes) | {name: name for name in scenario.nodes}
        self._actions = Fact("Action", "choice", tuple(scenario.actions))

    def read(self, text: str) -> Answer:
        answer = find_object(text, "chat")
        chat, finals = _chat(answer), get_key(answer, "finals")
        if (action := get_key(finals, "Action")) is ABSENT:
            raise Unreadable('it has no "finals.Action"')
        path = get_key(answer, "now_path")
        action = _label(self._actions, action)
        outputs = {name: _label(fact, get_key(finals, name)) for name, fact in self._scenario.outputs.items()}
        return Answer(
            chat=chat,
            labels=self._labels(answer),
            path=[self._node(step) for step in path] if isinstance(path, list) else [],
            action=None if action is None else str(action),
            outputs={name: value for name, value in outputs.items() if value is not None},
        )

    def read_labels(self, text: str) -> Answer:
        """The first of the dynamic style's two answers."""
        return Answer("", labels=self._labels(find_object(text, "classification_output")))

    def read_reply(self, text: str) -> Answer:
        """The second. It has nothing to state, so plain text will do."""
        return Answer(_chat(find_object(text, "chat") if "{" in text else {"chat": text}))

    def _labels(self, answer: Mapping[str, Any]) -> dict[str, Value | None]:
        labels = get_key(answer, "classification_output")
        return {name: _label(fact, get_key(labels, name)) for name, fact in self._scenario.fields.items()}

    def _node(self, step: object) -> str:
        if isinstance(step, str) and step in self._nodes:
            return self._nodes[step]
        return self._nodes.get(fold(step), spell(step))


def _chat(answer: Mapping[str, Any]) -> str:
    chat = get_key(answer, "chat")
    if not isinstance(chat, str) or not chat.strip():
        raise Unreadable('"chat" is empty')
    return chat.strip()


def fill_ballot(
    ballot: Ballot, text: str, scenario: Scenario, *, label: bool, grade: bool, plain: bool, tools: bool
) -> None:
    """From a judge's answer. Blind labels and the grades come in two answers, for one ballot."""
    answer = find_object(text, "classification" if label else "chat_quality")
    if label:
        ballot.labels, ballot.withheld = read_labels(scenario, answer)
        if tools:
            ballot.uncovered_request = answer.get("uncovered_request") in (True, "true")
    if grade:
        ballot.grades = read_grades(answer)
        ballot.action = read_action(scenario, answer) if plain else None


def read_labels(scenario: Scenario, answer: Mapping[str, Any]) -> tuple[dict[str, Value | None], list[str]]:
    """A judge's labels, and the fields that it says were withheld."""
    given = get_key(answer, "classification")
    if not isinstance(given, dict):
        raise Unreadable('"classification" is not an object')
    labels = {}
    for name, fact in scenario.fields.items():
        labels[name] = label = _label(fact, get_key(given, name))
        if label is not None and fact.read(label) is None:
            raise Unreadable(f"{name} cannot be {label!r}")
    listed = answer.get("withheld")
    withheld = set(map(fold, listed)) if isinstance(listed, list) else ()
    return labels, [name for name in scenario.fields if withheld and fold(name) in withheld]


def read_action(scenario: Scenario, answer: Mapping[str, Any]) -> str | None:
    """The action that a judge finds in a plain reply."""
    actions = Fact("action", "choice", tuple(scenario.actions))
    if (given := get_key(answer, "action")) is ABSENT:
        raise Unreadable('it has no "action"')
    if (action := _label(actions, given)) is not None and actions.read(action) is None:
        raise Unreadable(f"action cannot be {action!r}")
    return None if action is None else str(action)


def read_grades(answer: Mapping[str, Any]) -> list[float]:
    given = get_key(answer, "chat_quality")
    grades = []
    for name in GRADES:
        grade = get_key(given, name)
        if grade not in GRADE_SCALE and grade not in ("3", "6", "9"):
            raise Unreadable(f"chat_quality.{name} must be 3, 6 or 9")
        grades.append(float(grade))
    return grades
