"""The stages of a run. Each turns one item into one record; limits, budget and resume are not its concern."""

from collections.abc import Mapping

import orjson

from sagebench.engine.agents.answers import Unreadable
from sagebench.engine.agents.asking import Question, ask
from sagebench.engine.agents.cast import Cast
from sagebench.engine.agents.templates import Templates
from sagebench.engine.dialogue.panel import Panel
from sagebench.engine.knowledge.index import Index
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.faults import CallFailed, Fault
from sagebench.engine.planning.plan import Planned
from sagebench.engine.scheduling.holding import Holder
from sagebench.engine.scheduling.messages import Result
from sagebench.engine.scheduling.preflight import preflight
from sagebench.engine.scheduling.setup import Setup
from sagebench.engine.store.records import Dialogue, Exchange, JourneyScore, StoredAnswer, to_json, to_line


class Stages:
    def __init__(self, setup: Setup, clients: Mapping[str, Client]) -> None:
        self._setup = setup
        self._clients = clients
        self._templates = templates = Templates(setup.prompts)
        sweep, material = setup.sweep, setup.material
        index = Index(material.pieces) if material.pieces and sweep.retrieval else None
        plugins = {name: plugin.load() for name, plugin in setup.plugins.items()}
        casts = {
            name: Cast(casebook, sweep, templates, clients, index, plugins)
            for name, casebook in setup.plan.casebooks.items()
        }
        self._panels = {
            name: Panel(setup.panel, cast.scenario, {judge: cast.judge(judge) for judge in setup.judges})
            for name, cast in casts.items()
        }
        self._holder = Holder(setup, clients, casts)

    async def preflight(self, model: str, account: Account) -> Result:
        return await preflight(self._clients[model], self._setup, account)

    async def dialogue(self, planned: Planned, account: Account) -> Result:
        return await self._holder.hold(planned, account)

    async def verdict(self, item: tuple[bytes, bytes], account: Account) -> Result:
        """The item is a dialogue's record, and the votes of an earlier attempt at judging it."""
        stored = orjson.loads(item[0])
        stored["exchanges"] = [Exchange(**exchange) for exchange in stored["exchanges"]]
        stored["journey"] = stored["journey"] and JourneyScore(**stored["journey"])
        dialogue = Dialogue(**stored)
        account.dialogue_id, account.service_model = dialogue.dialogue_id, dialogue.model
        account.agent_style = dialogue.agent_style
        turns = self._setup.sweep.turns_to_score(dialogue.turns)
        verdict = await self._panels[dialogue.scenario].judge(dialogue, turns, orjson.loads(item[1]), account)
        verdict.session = self._setup.session
        return Result(verdict.failure, to_line(verdict), dialogue.turns, verdict.error)

    async def question(self, question: Question, account: Account) -> Result:
        account.dialogue_id, account.turn = question.dialogue_id, question.turn
        client, raw = self._clients[question.model], list[str]()
        stored = StoredAnswer(
            question.key,
            self._setup.session,
            question.purpose,
            question.model,
            account.dialogue_id,
            account.turn,
        )
        request = client.request(question.temperature_of, question.schema)
        messages = {"role": "system", "content": question.system}, {"role": "user", "content": question.text}
        try:
            answer = await ask(
                client, question.purpose, request, messages, question.read, self._templates, account, raw
            )
            stored.answer = to_json(answer)
        except Unreadable as problem:
            stored.failure, stored.error = "unreadable", str(problem)
        except CallFailed as failure:
            overflow = failure.fault is Fault.CONTEXT_OVERFLOW
            stored.failure, stored.error = "context_overflow" if overflow else "endpoint_error", str(failure)
        stored.raw_output = raw[0] or None
        if question.settles_for_none and stored.failure in ("unreadable", "context_overflow"):
            stored.failure, stored.answer = None, "null"
        return Result(stored.failure, to_line(stored), detail=stored.error)
