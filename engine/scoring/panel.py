"""Judging one finished dialogue."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import orjson

from sagebench.engine.models.client import CallContext
from sagebench.engine.models.faults import CallFailed, OutOfBudget
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.scoring.action import plain_format_error, plain_outcome, score_plain_turn
from sagebench.engine.scoring.journey import conclude_journey, graded_turn
from sagebench.engine.scoring.logic import Outcome, drifted, format_error_score, score_outcome, score_turn
from sagebench.engine.scoring.voting import Opinion, tally
from sagebench.engine.simulation.roles import Ballot, Judge, JudgedTurn
from sagebench.engine.store.records import (
    GRADES,
    Dialogue,
    DialogueSummary,
    Exchange,
    TurnScore,
    Verdict,
    Vote,
)
from sagebench.engine.values import Facts, to_json

_ENDING = [each.name for each in fields(DialogueSummary)]
_NO_GRADES = [None] * len(GRADES)


class Panel:
    def __init__(self, name: str, scenario: Scenario, judges: Mapping[str, Judge]) -> None:
        self._name = name
        self._scenario = scenario
        self._judges = judges

    async def judge(
        self,
        dialogue: Dialogue,
        turns: Sequence[int],
        earlier_votes: Iterable[Mapping[str, Any]],
        context: CallContext,
    ) -> Verdict:
        """Votes that an earlier, failed attempt paid for are used again."""
        paid = {(vote["turn"], vote["judge"]): _ballot(vote) for vote in earlier_votes if vote["labels"]}
        record = orjson.loads(dialogue.record)
        ending = {name: getattr(dialogue, name) for name in _ENDING}
        verdict = Verdict(
            **ending,
            panel=self._name,
            failure=None,
            error=None,
            success=None,
            user_drift=None,
            reached_route=None,
            scores=[],
            votes=[],
        )
        opinion, plain = None, dialogue.plain and not self._scenario.graphless
        for turn in turns:
            exchange, opinion = dialogue.exchanges[turn - 1], None
            if exchange.format_error:
                verdict.scores.append(self._score(dialogue, record, exchange, None))
                continue
            context.turn = turn
            seen = JudgedTurn(
                record,
                _texts(dialogue.exchanges[:turn]),
                exchange.reply_text or "",
                exchange.disclosed,
                plain,
            )
            asked = [self._vote(name, seen, context, paid.pop((turn, name), None)) for name in self._judges]
            answers = [await asked[0]] if len(asked) == 1 else await asyncio.gather(*asked)
            ballots = [answer if isinstance(answer, Ballot) else Ballot(error=answer) for answer in answers]
            verdict.votes += map(_record, [turn] * len(ballots), self._judges, ballots)
            opinion = tally(self._scenario, ballots)
            outages = [answer for answer in answers if isinstance(answer, str)]
            if outages or opinion is None:
                final = all(ballot.overflowed for ballot in ballots)
                verdict.failure = "context_overflow" if final else "judge_error"
                verdict.error = (
                    outages[0] if outages else f"every judge abstained on turn {turn}: {ballots[0].error}"
                )
                verdict.votes += [_record(*key, ballot) for key, ballot in paid.items()]
                verdict.scores = []
                return verdict
            verdict.scores.append(self._score(dialogue, record, exchange, opinion))
        self._conclude(verdict, dialogue, record, opinion)
        return verdict

    def _score(
        self, dialogue: Dialogue, record: Facts, exchange: Exchange, opinion: Opinion | None
    ) -> TurnScore:
        """There is no opinion on a format error."""
        scenario, turn = self._scenario, exchange.turn
        if dialogue.journey or scenario.graphless:
            return graded_turn(turn, opinion)
        if opinion is None:
            return plain_format_error(turn) if dialogue.plain else format_error_score(turn)
        if dialogue.plain:
            return score_plain_turn(scenario, record, turn, turn == dialogue.turns, opinion)
        return score_turn(scenario, record, exchange, opinion)

    def _conclude(self, verdict: Verdict, dialogue: Dialogue, record: Facts, last: Opinion | None) -> None:
        scenario, facts = self._scenario, orjson.loads(dialogue.facts)
        if dialogue.journey:
            conclude_journey(verdict, scenario, dialogue, dialogue.journey, last)
            return
        if scenario.graphless:
            outcome = Outcome(None, drifted(scenario, facts, record, last) if last else None)
        elif last is None:
            outcome = Outcome(success=0.0)
        elif dialogue.plain:
            outcome = plain_outcome(scenario, facts, record, last)
        else:
            outcome = score_outcome(scenario, facts, record, dialogue.exchanges[-1], last)
        verdict.success, verdict.user_drift = outcome.success, outcome.user_drift
        verdict.reached_route = outcome.reached_route

    async def _vote(
        self, name: str, turn: JudgedTurn, context: CallContext, paid: Ballot | None
    ) -> Ballot | str:
        """The judge's ballot, or why it could not be asked."""
        try:
            return paid or await self._judges[name].vote(turn, context)
        except CallFailed as failure:
            return f"{name}: {failure}"
        except OutOfBudget:
            return f"{name}: the budget is spent"


def _texts(exchanges: Sequence[Exchange]) -> list[str]:
    return [text or "" for exchange in exchanges for text in (exchange.user_text, exchange.reply_text)][:-1]


def _record(turn: int, judge: str, ballot: Ballot) -> Vote:
    return Vote(
        *(ballot.grades or _NO_GRADES),
        turn=turn,
        judge=judge,
        labels=None if ballot.labels is None else to_json(ballot.labels),
        withheld=None if ballot.labels is None else list(ballot.withheld),
        uncovered_request=ballot.uncovered_request,
        action=ballot.action,
        raw_output=ballot.raw_output,
        error=ballot.error,
    )


def _ballot(vote: Mapping[str, Any]) -> Ballot:
    return Ballot(
        orjson.loads(vote["labels"]),
        vote["withheld"],
        [vote[name] for name in GRADES],
        vote["raw_output"],
        uncovered_request=vote["uncovered_request"],
        action=vote["action"],
    )
