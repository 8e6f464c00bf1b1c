"""The dialogue stage: from a planned dialogue to its record."""

import asyncio
import time
from collections.abc import Mapping
from functools import lru_cache

from sagebench.engine.agents.bot import BotService
from sagebench.engine.agents.cast import Cast
from sagebench.engine.agents.names import SCRIPTED_USER
from sagebench.engine.agents.roles import User
from sagebench.engine.customers.parts import Part, Parts
from sagebench.engine.dialogue.conversation import Transcript, converse
from sagebench.engine.journeys.journey import Journey
from sagebench.engine.journeys.ujcs import CustomerMisled, score_journey
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.faults import NOT_DELIVERED
from sagebench.engine.planning.cases import Case
from sagebench.engine.planning.plan import Planned
from sagebench.engine.scheduling.messages import Result
from sagebench.engine.scheduling.setup import Setup
from sagebench.engine.store.records import Dialogue, JourneyScore, to_json, to_line

CACHED_CASES = 512  # all models meet a case at about the same time


class Holder:
    def __init__(self, setup: Setup, clients: Mapping[str, Client], casts: Mapping[str, Cast]) -> None:
        self._setup = setup
        self._clients = clients
        self._casts = casts
        self._parts = {
            name: Parts(each, setup.sweep, setup.material) for name, each in setup.plan.casebooks.items()
        }
        self._case = lru_cache(CACHED_CASES)(self._make_case)

    async def hold(self, planned: Planned, account: Account) -> Result:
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
        transcript, user = await self._converse(planned, case, part, seed, account)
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

    async def _converse(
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
