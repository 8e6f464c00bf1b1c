"""The stages of a run. Each turns one item into one record; limits, budget and resume are not its concern."""

import asyncio
import time
from collections.abc import Mapping
from functools import lru_cache

import orjson

from sagebench.engine.agents.answers import Unreadable
from sagebench.engine.agents.asking import Question, ask
from sagebench.engine.agents.bot import BotService
from sagebench.engine.agents.cast import Cast
from sagebench.engine.agents.names import SCRIPTED_USER
from sagebench.engine.agents.roles import User
from sagebench.engine.agents.templates import Templates
from sagebench.engine.agents.tool_probe import ServingFault, probe_tools
from sagebench.engine.customers.parts import Part, Parts
from sagebench.engine.dialogue.conversation import Transcript, converse
from sagebench.engine.dialogue.panel import Panel
from sagebench.engine.journeys.journey import Journey
from sagebench.engine.journeys.ujcs import CustomerMisled, score_journey
from sagebench.engine.knowledge.index import Index
from sagebench.engine.models.bot_settings import BotSettings
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.faults import NOT_DELIVERED, CallFailed, Fault
from sagebench.engine.planning.cases import Case
from sagebench.engine.planning.plan import Planned
from sagebench.engine.scheduling.messages import Result
from sagebench.engine.scheduling.setup import Setup
from sagebench.engine.store.records import Dialogue, Exchange, JourneyScore, StoredAnswer, to_json, to_line

CACHED_CASES = 512  # all models meet a case at about the same time

_PREFLIGHT_PROMPT = 'This is a connection test. Answer with this JSON and nothing else: {"ok": true}'
_PREFLIGHT_SCHEMA = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}},
    "required": ["ok"],
    "additionalProperties": False,
}


class Stages:
    def __init__(self, setup: Setup, clients: Mapping[str, Client]) -> None:
        self._setup = setup
        self._clients = clients
        self._templates = templates = Templates(setup.prompts)
        sweep, material = setup.sweep, setup.material
        index = Index(material.pieces) if material.pieces and sweep.retrieval else None
        plugins = {name: plugin.load() for name, plugin in setup.plugins.items()}
        self._parts = {
            name: Parts(casebook, sweep, material) for name, casebook in setup.plan.casebooks.items()
        }
        self._casts = {
            name: Cast(casebook, sweep, templates, clients, index, plugins)
            for name, casebook in setup.plan.casebooks.items()
        }
        self._panels = {
            name: Panel(setup.panel, cast.scenario, {judge: cast.judge(judge) for judge in setup.judges})
            for name, cast in self._casts.items()
        }
        self._case = lru_cache(CACHED_CASES)(self._make_case)

    async def preflight(self, model: str, account: Account) -> Result:
        """One small call with the real parameters, and for an agent that is to use tools, a round trip with one."""
        client, sweep, warning = self._clients[model], self._setup.sweep, None
        native = client.model.settings.tool_protocol == "native"
        request = client.request("preflight", _PREFLIGHT_SCHEMA)
        try:
            if client.model.bot and client.model.bot.send:
                await self._greet(client, client.model.bot, account)
                return Result()
            answer = await client.complete(
                "preflight", request, [{"role": "user", "content": _PREFLIGHT_PROMPT}], account
            )
            if self._setup.talks and sweep.mode == "tools" and native and model in sweep.service:
                warning = await probe_tools(client, account)
        except (CallFailed, ServingFault) as failure:
            return Result("endpoint_error", detail=str(failure))
        return Result(detail=answer.served_model, warning=warning)

    async def dialogue(self, planned: Planned, account: Account) -> Result:
        setup = self._setup
        account.dialogue_id, account.service_model = planned.dialogue_id, planned.model
        account.agent_style = planned.agent_style
        case = self._case(planned.scenario, planned.target, planned.number)
        casebook = setup.plan.casebooks[planned.scenario]
        part = self._parts[planned.scenario].part(
            case, planned.target, planned.number, planned.intensity, planned.grounding
        )
        # Without the model: each meets the same script.
        script = casebook.case_id(casebook.script_name(planned.target), planned.number)
        seed = f"{script} {planned.intensity} {planned.trial}"
        started_at, started = time.time(), time.monotonic()
        transcript, user = await self._hold(planned, case, part, seed, account)
        twin = casebook.targets[planned.target].twin
        journey = case.journey
        score = self._score(journey, transcript, planned.agent_style) if journey else None
        dialogue = Dialogue(
            dialogue_id=planned.dialogue_id,
            session=setup.session,
            model=planned.model,
            mode=setup.sweep.mode,
            agent_style=planned.agent_style,
            scenario=planned.scenario,
            case_id=casebook.case_id(planned.target, planned.number),
            intent=case.intent.name,
            intensity=planned.intensity,
            route=case.route.route or "",
            case_kind=casebook.targets[planned.target].kind,
            tactic=part.tactic_name,
            grounding=planned.grounding,
            trial=planned.trial,
            expected_action=journey.action if journey else case.route.action,
            turns=len(transcript.exchanges),
            end_reason=transcript.end_reason,
            failure=transcript.failure,
            error=transcript.error,
            persona=part.persona,
            profile=to_json(part.profile),
            facts=to_json({**case.facts, **journey.given()} if journey else case.facts),
            record=to_json(case.record),
            started_at=started_at,
            duration_s=time.monotonic() - started,
            exchanges=transcript.exchanges,
            plain=planned.model in setup.plain,
            pair=script if twin else None,
            pair_place=twin.place if twin else None,
            piece_id=part.piece.id if part.piece else None,
            untruth=to_json(dict([part.untruth])) if part.untruth else None,
            user_flaws=user.flaws if setup.user in self._clients else None,
            setback=(journey.withheld or journey.broken.function.name)
            if journey and journey.broken
            else None,
            journey=score,
        )
        return Result(dialogue.failure, to_line(dialogue), dialogue.turns, dialogue.error)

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
        return Result(stored.failure, to_line(stored), detail=stored.error)

    async def _hold(
        self, planned: Planned, case: Case, part: Part, seed: str, account: Account
    ) -> tuple[Transcript, User]:
        """A bot never gets a turn twice. Where one may have arrived, the dialogue starts afresh."""
        cast, client = self._casts[planned.scenario], self._clients.get(planned.model)
        restarts = 0
        while True:
            user = cast.user(self._setup.user, case, part, seed, account)
            service = cast.service(planned.model, planned.agent_style, case, user, seed, account)
            transcript = None
            try:
                transcript = await converse(user, service, self._setup.sweep.max_turns, account)
            finally:
                if isinstance(service, BotService):
                    await service.close(politely=transcript is not None)
            cause = transcript.cause
            if (
                not (client and client.model.bot and cause and cause.transient)
                or cause.fault in NOT_DELIVERED
            ):
                return transcript, user
            if restarts == client.model.bot.max_restarts:
                client.give_up(cause, "service")
                return transcript, user
            await asyncio.sleep(client.model.bot.retry_wait_s * 2 ** min(restarts, 4))
            restarts += 1

    async def _greet(self, client: Client, bot: BotSettings, account: Account) -> None:
        """A whole conversation of one turn, with a real record."""
        casebook = self._setup.plan.casebooks[self._setup.scenarios[0]]
        service = BotService(
            client, bot, casebook.case(next(iter(casebook.targets)), 0).record, account, "preflight"
        )
        try:
            await service.answer("Hello, this is a connection test.")
        finally:
            await service.close(politely=True)

    def _score(self, journey: Journey, transcript: Transcript, style: str) -> JourneyScore | None:
        if transcript.failure:
            return None
        try:
            return score_journey(
                journey, transcript.exchanges, style == "dynamic", self._setup.user == SCRIPTED_USER
            )
        except CustomerMisled as error:
            transcript.failure, transcript.error = "user_error", str(error)
            return None

    def _make_case(self, scenario: str, target: str, number: int) -> Case:
        return self._setup.plan.casebooks[scenario].case(target, number)
