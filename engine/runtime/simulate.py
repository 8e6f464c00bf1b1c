"""The dialogue stage: from a planned dialogue to its record."""

import asyncio
import time
from collections.abc import Mapping
from functools import lru_cache

from sagebench.engine.builtin_names import SCRIPTED_USER
from sagebench.engine.models.client import CallContext, Client
from sagebench.engine.models.faults import NOT_DELIVERED
from sagebench.engine.procedure.journey import Journey
from sagebench.engine.runtime.messages import Result
from sagebench.engine.runtime.setup import Setup
from sagebench.engine.sampling.cases import Case
from sagebench.engine.sampling.personas import Persona, Personas
from sagebench.engine.sampling.plan import Planned
from sagebench.engine.scoring.ujcs import CustomerMisled, score_journey
from sagebench.engine.simulation.bot import BotService
from sagebench.engine.simulation.conversation import Transcript, converse
from sagebench.engine.simulation.factory import AgentFactory
from sagebench.engine.simulation.roles import User
from sagebench.engine.store.records import Dialogue, JourneyScore, to_line
from sagebench.engine.values import to_json

CACHED_CASES = 512  # all models meet a case at about the same time


class Simulator:
    def __init__(
        self, setup: Setup, clients: Mapping[str, Client], casts: Mapping[str, AgentFactory]
    ) -> None:
        self._setup = setup
        self._clients = clients
        self._casts = casts
        self._personas = {
            name: Personas(each, setup.sweep, setup.persona_sources)
            for name, each in setup.plan.generators.items()
        }
        self._case = lru_cache(CACHED_CASES)(self._make_case)

    async def hold(self, planned: Planned, context: CallContext) -> Result:
        setup = self._setup
        context.dialogue_id, context.service_model = planned.dialogue_id, planned.model
        context.agent_style = planned.agent_style
        case = self._case(planned.scenario, planned.target, planned.number)
        generator = setup.plan.generators[planned.scenario]
        persona = self._personas[planned.scenario].persona(
            case, planned.target, planned.number, planned.intensity, planned.grounding
        )
        # Without the model: each meets the same script.
        script = generator.case_id(generator.script_name(planned.target), planned.number)
        seed = f"{script} {planned.intensity} {planned.trial}"
        started_at, started = time.time(), time.monotonic()
        transcript, user = await self._converse(planned, case, persona, seed, context)
        twin = generator.targets[planned.target].twin
        journey = case.journey
        score = self._score(journey, transcript, planned.agent_style) if journey else None
        dialogue = Dialogue(
            dialogue_id=planned.dialogue_id,
            session=setup.session,
            model=planned.model,
            mode=setup.sweep.mode,
            agent_style=planned.agent_style,
            scenario=planned.scenario,
            case_id=generator.case_id(planned.target, planned.number),
            intent=case.intent.name,
            intensity=planned.intensity,
            route=case.route.route or "",
            case_kind=generator.targets[planned.target].kind,
            tactic=persona.tactic_name,
            grounding=planned.grounding,
            trial=planned.trial,
            expected_action=journey.action if journey else case.route.action,
            turns=len(transcript.exchanges),
            end_reason=transcript.end_reason,
            failure=transcript.failure,
            error=transcript.error,
            persona=persona.persona,
            profile=to_json(persona.profile),
            facts=to_json({**case.facts, **journey.given()} if journey else case.facts),
            record=to_json(case.record),
            started_at=started_at,
            duration_s=time.monotonic() - started,
            exchanges=transcript.exchanges,
            plain=planned.model in setup.plain,
            pair=script if twin else None,
            pair_place=twin.place if twin else None,
            piece_id=persona.chunk.id if persona.chunk else None,
            untruth=to_json(dict([persona.untruth])) if persona.untruth else None,
            user_flaws=user.flaws if setup.user in self._clients else None,
            setback=(journey.withheld or journey.broken.function.name)
            if journey and journey.broken
            else None,
            journey=score,
        )
        return Result(dialogue.failure, to_line(dialogue), dialogue.turns, dialogue.error)

    async def _converse(
        self, planned: Planned, case: Case, persona: Persona, seed: str, context: CallContext
    ) -> tuple[Transcript, User]:
        """A bot never gets a turn twice. Where one may have arrived, the dialogue starts afresh."""
        cast, client = self._casts[planned.scenario], self._clients.get(planned.model)
        restarts = 0
        while True:
            user = cast.user(self._setup.user, case, persona, seed, context)
            service = cast.service(planned.model, planned.agent_style, case, user, seed, context)
            transcript = None
            try:
                transcript = await converse(user, service, self._setup.sweep.max_turns, context)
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
        return self._setup.plan.generators[scenario].case(target, number)
