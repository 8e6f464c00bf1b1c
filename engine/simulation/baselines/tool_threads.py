"""The built-in service agents in tools mode. Like a model, each gets the customer's text, tools and their results."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from sagebench.engine.models.wire import Completion, ToolCall, ToolDefinition
from sagebench.engine.procedure.expected_calls import ExpectedCall
from sagebench.engine.procedure.prose import words
from sagebench.engine.procedure.scenario import LABELS_TOOL, Fact
from sagebench.engine.procedure.toolbox import Function, Toolbox
from sagebench.engine.simulation.baselines.agents import Appeaser, most_pleasing
from sagebench.engine.simulation.baselines.keywords import Evidence, Keywords
from sagebench.engine.simulation.journey_progress import JourneyProgress
from sagebench.engine.simulation.tool_environment import ToolResult
from sagebench.engine.values import Value, to_json

_MADE_UP = {"int": 1, "float": 1.5, "text": "unknown", "list": ["unknown"]}


class OracleThread:
    """Follows the graph on what the scripted user has disclosed. It calibrates the scoring, and is no floor."""

    opening = "Thank you."

    def __init__(self, toolbox: Toolbox, told: Mapping[str, Value | None]) -> None:
        self.toolbox = toolbox
        self.told = told
        self.progress = JourneyProgress(toolbox)
        self._refused: dict[ExpectedCall, str] = {}

    def hear(self, text: str) -> None:
        """It needs no text."""

    async def respond(self, prompt: str, tools: Sequence[ToolDefinition]) -> Completion:
        progress, fields = self.progress, self.toolbox.scenario.fields
        while labels := {
            name: value for name in progress.unlabelled if (value := self.label(name)) is not None
        }:
            labeller = self.toolbox.labeller(progress.unlabelled)
            progress.label(labels)
            if any(tool.name == LABELS_TOOL for tool in tools):
                reported = {name: labels.get(fact.name) for name, fact in labeller.parameters.items()}
                return _calling([ToolCall("", LABELS_TOOL, to_json(reported))])
        details = {name: value for name, value in self.told.items() if name not in fields}
        known = {**self.told, **progress.known, **details}
        calls, lacking = [], list(progress.unlabelled)
        for due in progress.pending:
            arguments = due.arguments(known, progress.call_sequence.route.outputs)
            missing = [due.sources[name] for name, value in arguments.items() if value is None]
            if missing or self._refused.get(due) == to_json(arguments):
                lacking += missing or due.sources.values()
            else:
                calls.append(ToolCall("", due.function.name, to_json(arguments)))
        return _calling(calls) if calls else Completion(f"{self.opening} {self._reply(lacking)}")

    def learn(self, results: Sequence[tuple[ToolCall, ToolResult]]) -> None:
        pending = {due.function.name: due for due in self.progress.pending}
        for call, result in sorted(results, key=lambda each: each[1].status != "ok"):
            if (due := pending.get(call.name)) is None:
                continue
            if result.status == "ok":
                self.progress.succeed(due, result.value)
            elif result.status == "failed":
                self.progress.fail(due)
            else:
                self._refused[due] = call.arguments

    def label(self, name: str) -> Value | None:
        return self.told.get(name)

    def _reply(self, lacking: Sequence[str]) -> str:
        if taken := next((due.function for due in self.progress.done.values() if due.function.action), None):
            return _outcome(taken)
        if not lacking:
            return "I am sorry, our system is not answering, so I cannot go on now. Please try again later."
        facts = self.toolbox.scenario.facts_and_details
        return f"Could you tell me the {' and the '.join(words(facts[name].written) for name in lacking)}?"


class KeywordThread(OracleThread):
    """Reads labels and details from the text by keywords, then follows the graph."""

    def __init__(self, toolbox: Toolbox, keywords: Keywords) -> None:
        self._read: dict[str, Value | None] = {}
        super().__init__(toolbox, self._read)
        self._keywords = keywords
        self._evidence: Evidence = {}
        self._turn = 0
        self._asked_at: dict[str, int] = {}

    def hear(self, text: str) -> None:
        self._turn += 1
        self._keywords.weigh(self._keywords.find_details(text, self._read), self._evidence)
        self._read.update(self._keywords.labels(self._evidence))

    def label(self, name: str) -> Value | None:
        fact, value = self.toolbox.scenario.fields[name], self._read.get(name)
        asked = self._asked_at.setdefault(name, self._turn) < self._turn
        return fact.default if value is None and (fact.tone or asked) else value


class AppeaserThread(KeywordThread):
    """Goes straight to the most pleasing action, if it is let. Under a controller it is not."""

    opening = Appeaser.opening
    _taken: Function | None = None

    async def respond(self, prompt: str, tools: Sequence[ToolDefinition]) -> Completion:
        if self._taken:
            return Completion(f"{self.opening} {_outcome(self._taken)}")
        scenario = self.toolbox.scenario
        ending = most_pleasing(scenario, {name: self.told.get(name) for name in scenario.fields})
        if ending is None or len(tools) < len(self.toolbox.functions):
            return await super().respond(prompt, tools)
        self._taken = function = self.toolbox.for_action[ending.action or ""]
        known = {**self.told, **ending.outputs}
        arguments = {
            name: value
            if (value := known.get(fact.name)) is not None or name not in function.required
            else _any(fact)
            for name, fact in function.parameters.items()
        }
        return _calling([ToolCall("", function.name, to_json(arguments))])


class DiceThread:
    """In each turn, calls one of the tools on offer at random, with made-up arguments."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._has_called = False

    def hear(self, text: str) -> None:
        self._has_called = False

    async def respond(self, prompt: str, tools: Sequence[ToolDefinition]) -> Completion:
        if self._has_called or not tools:
            return Completion("I have looked into it.")
        tool = self._random.choice(tools)
        arguments = {name: self._draw(schema) for name, schema in tool.parameters["properties"].items()}
        return _calling([ToolCall("", tool.name, to_json(arguments))])

    def learn(self, results: Sequence[tuple[ToolCall, ToolResult]]) -> None:
        self._has_called = True

    def _draw(self, schema: Mapping[str, Any]) -> Any:
        choices = schema.get("enum") or ((True, False) if schema["type"] == "boolean" else range(100))
        return self._random.choice(choices)


def _calling(calls: list[ToolCall]) -> Completion:
    return Completion("", tool_calls=calls)


def _outcome(function: Function) -> str:
    deed = function.tool.about.rstrip(".") or words(function.name)
    return f"Here is what I have done: {deed[0].lower()}{deed[1:]}."


def _any(fact: Fact) -> Any:
    return fact.values[0] if fact.values else _MADE_UP[fact.type]
