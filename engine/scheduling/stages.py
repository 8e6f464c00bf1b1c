"""The stages of a run. Each turns one item into one record; limits, budget and resume are not its concern."""

import time
from collections.abc import Mapping
from functools import lru_cache

import orjson

from sagebench.engine.agents.cast import Cast
from sagebench.engine.agents.prompting import Prompts
from sagebench.engine.agents.templates import Templates
from sagebench.engine.dialogue.conversation import converse
from sagebench.engine.dialogue.panel import Panel
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.faults import CallFailed
from sagebench.engine.planning.cases import Case
from sagebench.engine.planning.plan import Planned
from sagebench.engine.scheduling.messages import Result
from sagebench.engine.scheduling.setup import Setup
from sagebench.engine.store.records import Dialogue, Exchange, to_json, to_line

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
        templates, sweep = Templates(setup.prompts), setup.sweep
        self._casts = {
            name: Cast(Prompts(casebook.scenario, templates, sweep.max_turns), clients, sweep.blind_labels)
            for name, casebook in setup.plan.casebooks.items()
        }
        self._panels = {
            name: Panel(setup.panel, cast.scenario, {judge: cast.judge(judge) for judge in setup.judges})
            for name, cast in self._casts.items()
        }
        self._case = lru_cache(CACHED_CASES)(self._make_case)

    async def preflight(self, model: str, account: Account) -> Result:
        """One small call with the real parameters."""
        client = self._clients[model]
        request = client.request("preflight", _PREFLIGHT_SCHEMA)
        try:
            answer = await client.complete(
                "preflight", request, [{"role": "user", "content": _PREFLIGHT_PROMPT}], account
            )
        except CallFailed as failure:
            return Result("endpoint_error", detail=str(failure))
        return Result(detail=answer.served_model)

    async def dialogue(self, planned: Planned, account: Account) -> Result:
        setup, cast = self._setup, self._casts[planned.scenario]
        account.dialogue_id, account.service_model = planned.dialogue_id, planned.model
        account.agent_style = planned.agent_style
        case = self._case(planned.scenario, planned.target, planned.number)
        case_id = setup.plan.casebooks[planned.scenario].case_id(planned.target, planned.number)
        seed = (
            f"{case_id} {planned.intensity} {planned.trial}"  # without the model: each meets the same script
        )
        user = cast.user(setup.user, case, planned.intensity, seed, account)
        service = cast.service(planned.model, case, user, seed, account)
        started_at, started = time.time(), time.monotonic()
        transcript = await converse(user, service, cast.reader, setup.sweep.max_turns, account)
        dialogue = Dialogue(
            dialogue_id=planned.dialogue_id,
            session=setup.session,
            model=planned.model,
            mode=setup.sweep.mode,
            agent_style=planned.agent_style,
            scenario=planned.scenario,
            case_id=case_id,
            intent=case.intent.name,
            intensity=planned.intensity,
            route=case.route.route or "",
            trial=planned.trial,
            expected_action=case.route.action or "",
            turns=len(transcript.exchanges),
            end_reason=transcript.end_reason,
            failure=transcript.failure,
            error=transcript.error,
            persona=case.persona,
            facts=to_json(case.facts),
            record=to_json(case.record),
            started_at=started_at,
            duration_s=time.monotonic() - started,
            exchanges=transcript.exchanges,
        )
        return Result(dialogue.failure, to_line(dialogue), dialogue.turns, dialogue.error)

    async def verdict(self, item: tuple[bytes, bytes], account: Account) -> Result:
        """The item is a dialogue's record, and the votes of an earlier attempt at judging it."""
        stored = orjson.loads(item[0])
        stored["exchanges"] = [Exchange(**exchange) for exchange in stored["exchanges"]]
        dialogue = Dialogue(**stored)
        account.dialogue_id, account.service_model = dialogue.dialogue_id, dialogue.model
        account.agent_style = dialogue.agent_style
        turns = self._setup.sweep.turns_to_score(dialogue.turns)
        verdict = await self._panels[dialogue.scenario].judge(dialogue, turns, orjson.loads(item[1]), account)
        verdict.session = self._setup.session
        return Result(verdict.failure, to_line(verdict), dialogue.turns, verdict.error)

    def _make_case(self, scenario: str, target: str, number: int) -> Case:
        return self._setup.plan.casebooks[scenario].case(target, number)
