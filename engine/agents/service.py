"""The service agent of report mode, played by a model."""

from sagebench.engine.agents.answers import ServiceReader, answer_from
from sagebench.engine.agents.prompting import Prompts
from sagebench.engine.agents.roles import Answer
from sagebench.engine.agents.shapes import reply_schema
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.wire import Completion, Message
from sagebench.engine.procedure.rules import walk, with_defaults
from sagebench.engine.procedure.scenario import Facts
from sagebench.engine.store.records import to_json


class StaticService:
    """The model has the whole procedure, and walks it itself."""

    def __init__(
        self, client: Client, prompts: Prompts, reader: ServiceReader, record: Facts, account: Account
    ) -> None:
        self._client = client
        self._reader = reader
        self._account = account
        self._request = client.request("service", prompts.service_schema)
        self._messages: list[Message] = [{"role": "system", "content": prompts.service(to_json(record))}]

    async def answer(self, text: str) -> Answer:
        self._messages.append({"role": "user", "content": text})
        completion = await self._client.complete("service", self._request, self._messages, self._account)
        self._messages.append({"role": "assistant", "content": completion.text})
        return answer_from(completion, self._reader.read)


class DynamicService:
    """The model labels, the rule engine walks the graph, and the model words the reply."""

    def __init__(
        self, client: Client, prompts: Prompts, reader: ServiceReader, record: Facts, account: Account
    ) -> None:
        self._client = client
        self._prompts = prompts
        self._reader = reader
        self._record = record
        self._account = account
        self._labelling = client.request("service", prompts.labels_schema), prompts.dynamic_labels(record)
        self._conversation: list[Message] = []

    async def answer(self, text: str) -> Answer:
        scenario = self._prompts.scenario
        self._conversation.append({"role": "user", "content": text})
        labelled = answer_from(await self._ask(*self._labelling), self._reader.read_labels)
        if labelled.labels is None:
            return labelled
        decision = walk(scenario, {**with_defaults(scenario, labelled.labels), **self._record})
        wording = (
            self._client.request("service", reply_schema()),
            self._prompts.dynamic_reply(decision, self._record),
        )
        answer = answer_from(await self._ask(*wording), self._reader.read_reply)
        answer.raw_output = f"{labelled.raw_output}\n\n{answer.raw_output}"
        answer.reasoning = "\n\n".join(filter(None, (labelled.reasoning, answer.reasoning))) or None
        if answer.chat is not None:
            answer.labels, answer.path = labelled.labels, list(decision.path)
            answer.action, answer.outputs = decision.action, decision.outputs
            self._conversation.append({"role": "assistant", "content": answer.chat})
        return answer

    async def _ask(self, request: Message, system: str) -> Completion:
        messages = [{"role": "system", "content": system}, *self._conversation]
        return await self._client.complete("service", request, messages, self._account)
