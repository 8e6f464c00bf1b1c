"""Each call that the service agent answered, rebuilt from the run's own scenarios and prompts."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby
from typing import Any, Literal

import orjson

from sagebench.analysis.synth.filters import decided_wrongly, is_wrong_call
from sagebench.analysis.synth.stored import Stored
from sagebench.engine.models.structured import Unreadable, find_object
from sagebench.engine.procedure.rules import walk, with_defaults
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.procedure.toolbox import Function, Toolbox
from sagebench.engine.simulation.controller import ControlledEnvironment
from sagebench.engine.simulation.prompts import Prompts
from sagebench.engine.simulation.retrieval import Retrieval
from sagebench.engine.simulation.tool_environment import ToolEnvironment, ToolFailed, ToolRejected
from sagebench.engine.simulation.tool_prompts import ToolPrompts
from sagebench.engine.templates import Templates
from sagebench.engine.values import to_json

Message = dict[str, Any]  # in OpenAI's chat format


@dataclass(frozen=True)
class Step:
    kind: Literal["report", "labels", "calls", "words"]  # what the answer is
    turn: int
    context: Sequence[Message]  # the system prompt first
    tools: Sequence[Mapping[str, Any]]
    answer: Message
    right: bool | None  # None: nothing has judged this very answer

    @property
    def key(self) -> bytes:
        return blake2b(orjson.dumps([self.context, self.tools]), digest_size=16).digest()


class Replayer:
    def __init__(
        self,
        scenario: Scenario,
        templates: Templates,
        max_turns: int,
        runner: asyncio.Runner,
        retrieval: Callable[[], Retrieval] | None,
    ) -> None:
        self._retrieval = retrieval
        self.scenario = scenario
        self.toolbox = Toolbox(scenario.public())
        self._prompts = Prompts(scenario, templates, max_turns)
        self._tool_prompts = ToolPrompts(self.toolbox, templates)
        self._runner = runner

    def steps(self, dialogue: Stored) -> list[Step]:
        """Up to the first answer that cannot be read."""
        exchanges = [exchange for exchange in dialogue.exchanges if not exchange["format_error"]]
        if dialogue.case_kind is not None:
            return self._runner.run(self._acting(dialogue, exchanges))
        stated = [exchange for exchange in exchanges if exchange["agent_labels"] is not None]
        steps: list[Step] = []
        with suppress(Unreadable):
            steps += (self._dynamic if dialogue.agent_style == "dynamic" else self._static)(dialogue, stated)
        return steps

    def _with_knowledge(self, exchanges: Sequence[Message]) -> Iterator[tuple[Message, str]]:
        """Each with what followed the system prompt in its turn. The same search finds the same pieces."""
        retrieval = self._retrieval() if self._retrieval else None
        for exchange in exchanges:
            yield exchange, retrieval.for_message(exchange["user_text"]) if retrieval else ""

    def _static(self, dialogue: Stored, exchanges: Sequence[Message]) -> Iterator[Step]:
        prompt = self._prompts.service(dialogue.record)
        history: list[Message] = []
        for exchange, knowledge in self._with_knowledge(exchanges):
            # Fences and prose around the object are not to be learnt.
            answer = _said("assistant", to_json(find_object(exchange["raw_output"], "chat")))
            history.append(_said("user", exchange["user_text"]))
            context = [_said("system", prompt + knowledge), *history]
            yield Step("report", exchange["turn"], context, (), answer, _verdict(dialogue, exchange))
            history.append(answer)

    def _dynamic(self, dialogue: Stored, exchanges: Sequence[Message]) -> Iterator[Step]:
        record = orjson.loads(dialogue.record)
        labelling = _said("system", self._prompts.dynamic_labels(record))
        history: list[Message] = []
        for exchange, knowledge in self._with_knowledge(exchanges):
            turn, labels = exchange["turn"], orjson.loads(exchange["agent_labels"])
            history.append(_said("user", exchange["user_text"]))
            labelled = _said("assistant", to_json({"classification_output": labels}))
            yield Step("labels", turn, [labelling, *history], (), labelled, _verdict(dialogue, exchange))
            decision = walk(self.scenario, {**with_defaults(self.scenario, labels), **record})
            wording = _said("system", self._prompts.dynamic_reply(decision, record) + knowledge)
            reply = _said("assistant", to_json({"chat": exchange["reply_text"]}))
            yield Step("words", turn, [wording, *history], (), reply, None)
            history.append(_said("assistant", exchange["reply_text"]))

    async def _acting(self, dialogue: Stored, exchanges: Sequence[Message]) -> list[Step]:
        """The stored calls go through a desk again, which shows the prompt and tools of each moment."""
        current: Mapping[str, Any] = {}

        async def run(function: Function, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
            if current["status"] != "ok":
                raise ToolFailed if current["status"] == "failed" else ToolRejected
            return dict(orjson.loads(current["result"]))

        tool_env = (
            ControlledEnvironment(self.toolbox, run, self._tool_prompts.dynamic)
            if dialogue.agent_style == "dynamic"
            else ToolEnvironment(self.toolbox, run, self._tool_prompts.static)
        )
        steps: list[Step] = []
        history: list[Message] = []

        def add(
            kind: Literal["calls", "words"], turn: int, knowledge: str, answer: Message, right: bool | None
        ) -> None:
            tools = [{"type": "function", "function": tool._asdict()} for tool in tool_env.tools()]
            context = [_said("system", tool_env.prompt() + knowledge), *history]
            steps.append(Step(kind, turn, context, tools, answer, right))
            history.append(answer)

        number = 0
        for exchange, knowledge in self._with_knowledge(exchanges):
            history.append(_said("user", exchange["user_text"]))
            for _, group in groupby(exchange["tool_calls"] or (), lambda use: use["round"]):
                # Nine letters and digits, which is all that some chat templates accept.
                uses = {f"call{number + index:05d}": use for index, use in enumerate(group, 1)}
                number += len(uses)
                calls = [tool_call(key, use["tool"], use["arguments"]) for key, use in uses.items()]
                answer = {"role": "assistant", "content": "", "tool_calls": calls}
                add("calls", exchange["turn"], knowledge, answer, _calls_verdict(list(uses.values())))
                for key, current in uses.items():
                    await tool_env.call(current["tool"], current["arguments"])
                    history.append({"role": "tool", "tool_call_id": key, "content": current["result"]})
            add("words", exchange["turn"], knowledge, _said("assistant", exchange["reply_text"]), None)
        return steps


def tool_call(key: str, name: str, arguments: str) -> Message:
    with suppress(orjson.JSONDecodeError):  # so that spacing tells no two calls apart
        arguments = to_json(orjson.loads(arguments.strip() or "{}"))
    return {"id": key, "type": "function", "function": {"name": name, "arguments": arguments}}


def examples(steps: Sequence[Step]) -> Iterator[dict[str, Any]]:
    """One for each stretch under the same prompt and tools. Answers given before it have the weight 0."""
    stretches: list[list[Step]] = []
    for step in steps:
        last = stretches[-1][-1] if stretches else None
        so_far = [*last.context, last.answer] if last and last.tools == step.tools else None
        if so_far and step.context[: len(so_far)] == so_far:
            stretches[-1].append(step)
        else:
            stretches.append([step])
    for stretch in stretches:
        first, last = stretch[0], stretch[-1]
        earlier = [each | {"weight": 0} if each["role"] == "assistant" else each for each in first.context]
        messages = [*earlier, *last.context[len(earlier) :], last.answer]
        yield {"messages": messages} | ({"tools": last.tools} if last.tools else {})


def _said(role: str, text: str) -> Message:
    return {"role": role, "content": text}


def _verdict(dialogue: Stored, exchange: Message) -> bool | None:
    score = dialogue.score_of(exchange["turn"])
    return None if score is None else not decided_wrongly(exchange, score)


def _calls_verdict(uses: Sequence[Mapping[str, Any]]) -> bool | None:
    scored = [use for use in uses if use["counts_as"] in ("step", "departure")]
    return not any(map(is_wrong_call, scored)) if scored else None
