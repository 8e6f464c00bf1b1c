"""The service agent, played by a model."""

from sagebench.engine.agents.prompting import Prompts
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.wire import Completion, Message
from sagebench.engine.store.records import Json


class ModelService:
    def __init__(self, client: Client, prompts: Prompts, record: Json, account: Account) -> None:
        self._client = client
        self._account = account
        self._request = client.request("service", prompts.service_schema)
        self._messages: list[Message] = [{"role": "system", "content": prompts.service(record)}]

    async def answer(self, text: str) -> Completion:
        self._messages.append({"role": "user", "content": text})
        completion = await self._client.complete("service", self._request, self._messages, self._account)
        self._messages.append({"role": "assistant", "content": completion.text})
        return completion
