"""The stages of a run. Each turns one item into one record; limits, budget and resume are not its concern."""

from collections.abc import Mapping

import orjson

from sagebench.engine.knowledge.index import Index
from sagebench.engine.models.client import CallContext, Client
from sagebench.engine.models.faults import CallFailed, Fault
from sagebench.engine.models.questions import Question, ask
from sagebench.engine.models.structured import Unreadable
from sagebench.engine.runtime.messages import Result
from sagebench.engine.runtime.preflight import preflight
from sagebench.engine.runtime.setup import Setup
from sagebench.engine.runtime.simulate import Simulator
from sagebench.engine.sampling.plan import Planned
from sagebench.engine.scoring.panel import Panel
from sagebench.engine.simulation.factory import AgentFactory
from sagebench.engine.store.records import Dialogue, Exchange, JourneyScore, StoredAnswer, to_line
from sagebench.engine.templates import Templates
from sagebench.engine.values import to_json


class Stages:
    def __init__(self, setup: Setup, clients: Mapping[str, Client], plugins: Mapping[str, type]) -> None:
        self._setup = setup
        self._clients = clients
        self._templates = templates = Templates(setup.prompts)
        sweep, persona_sources = setup.sweep, setup.persona_sources
        index = Index(persona_sources.chunks) if persona_sources.chunks and sweep.retrieval else None
        casts = {
            name: AgentFactory(generator, sweep, templates, clients, index, plugins)
            for name, generator in setup.plan.generators.items()
        }
        self._panels = {
            name: Panel(setup.panel, cast.scenario, {judge: cast.judge(judge) for judge in setup.judges})
            for name, cast in casts.items()
        }
        self._holder = Simulator(setup, clients, casts)

    async def preflight(self, model: str, context: CallContext) -> Result:
        return await preflight(self._clients[model], self._setup, context)

    async def dialogue(self, planned: Planned, context: CallContext) -> Result:
        return await self._holder.hold(planned, context)

    async def verdict(self, item: tuple[bytes, bytes], context: CallContext) -> Result:
        """The item is a dialogue's record, and the votes of an earlier attempt at judging it."""
        stored = orjson.loads(item[0])
        stored["exchanges"] = [Exchange(**exchange) for exchange in stored["exchanges"]]
        stored["journey"] = stored["journey"] and JourneyScore(**stored["journey"])
        dialogue = Dialogue(**stored)
        context.dialogue_id, context.service_model = dialogue.dialogue_id, dialogue.model
        context.agent_style = dialogue.agent_style
        turns = self._setup.sweep.turns_to_score(dialogue.turns)
        verdict = await self._panels[dialogue.scenario].judge(dialogue, turns, orjson.loads(item[1]), context)
        verdict.session = self._setup.session
        return Result(verdict.failure, to_line(verdict), dialogue.turns, verdict.error)

    async def question(self, question: Question, context: CallContext) -> Result:
        context.dialogue_id, context.turn = question.dialogue_id, question.turn
        client, raw = self._clients[question.model], list[str]()
        stored = StoredAnswer(
            question.key,
            self._setup.session,
            question.purpose,
            question.model,
            context.dialogue_id,
            context.turn,
        )
        request = client.request(question.temperature_of, question.schema)
        messages = {"role": "system", "content": question.system}, {"role": "user", "content": question.text}
        try:
            answer = await ask(
                client, question.purpose, request, messages, question.read, self._templates, context, raw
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
