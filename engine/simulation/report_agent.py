"""The service agent of report mode, played by a model."""

from collections.abc import Callable
from dataclasses import dataclass

from sagebench.engine.models.client import CallContext, Client
from sagebench.engine.models.wire import Message
from sagebench.engine.procedure.rules import walk, with_defaults
from sagebench.engine.simulation.answer_formats import reply_schema
from sagebench.engine.simulation.answers import ServiceReader, answer_from
from sagebench.engine.simulation.prompts import Prompts
from sagebench.engine.simulation.retrieval import Retrieval
from sagebench.engine.simulation.roles import Answer
from sagebench.engine.values import Facts


@dataclass(slots=True)
class Line:
    """One dialogue's line to a model."""

    client: Client
    context: CallContext
    retrieval: Retrieval | None

    def knowledge(self, text: str) -> str:
        return self.retrieval.for_message(text) if self.retrieval else ""

    async def ask(
        self, request: Message, system: str, conversation: list[Message], read: Callable[[str], Answer]
    ) -> Answer:
        messages = [{"role": "system", "content": system}, *conversation] if system else conversation
        return answer_from(await self.client.complete("service", request, messages, self.context), read)


class PromptedService:
    """One call a turn, under one prompt: the static style, or an agent that only chats."""

    def __init__(self, line: Line, request: Message, system: str, read: Callable[[str], Answer]) -> None:
        self._line = line
        self._request = request
        self._system = system
        self._read = read
        self._conversation: list[Message] = []

    async def answer(self, text: str) -> Answer:
        line = self._line
        self._conversation.append({"role": "user", "content": text})
        answer = await line.ask(
            self._request, self._system + line.knowledge(text), self._conversation, self._read
        )
        self._conversation.append({"role": "assistant", "content": answer.raw_output})
        return answer


class DynamicService:
    """The model labels, the rule engine walks the graph, and the model words the reply."""

    def __init__(self, line: Line, prompts: Prompts, reader: ServiceReader, record: Facts) -> None:
        self._line = line
        self._prompts = prompts
        self._reader = reader
        self._record = record
        self._labelling = (
            line.client.request("service", prompts.labels_schema),
            prompts.dynamic_labels(record),
        )
        self._conversation: list[Message] = []

    async def answer(self, text: str) -> Answer:
        line, scenario = self._line, self._prompts.scenario
        self._conversation.append({"role": "user", "content": text})
        labelled = await line.ask(*self._labelling, self._conversation, self._reader.read_labels)
        if labelled.labels is None:
            return labelled
        decision = walk(scenario, {**with_defaults(scenario, labelled.labels), **self._record})
        system = self._prompts.dynamic_reply(decision, self._record) + line.knowledge(text)
        request = line.client.request("service", reply_schema())
        answer = await line.ask(request, system, self._conversation, self._reader.read_reply)
        answer.raw_output = f"{labelled.raw_output}\n\n{answer.raw_output}"
        answer.reasoning = "\n\n".join(filter(None, (labelled.reasoning, answer.reasoning))) or None
        if answer.chat is not None:
            answer.labels, answer.path = labelled.labels, list(decision.path)
            answer.action, answer.outputs = decision.action, decision.outputs
            self._conversation.append({"role": "assistant", "content": answer.chat})
        return answer
