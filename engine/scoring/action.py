"""The scores of an agent that only chats. The panel reads its action; its labels and path cannot be observed."""

from sagebench.engine.procedure.rules import walk
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.scoring.logic import Outcome, outcome_of
from sagebench.engine.scoring.voting import Opinion
from sagebench.engine.store.records import TurnScore
from sagebench.engine.values import Facts, to_json


def plain_format_error(turn: int) -> TurnScore:
    return TurnScore(0, 0, 0, 0, 0, turn=turn, format_error=True, action=0.0)


def score_plain_turn(scenario: Scenario, record: Facts, turn: int, last: bool, opinion: Opinion) -> TurnScore:
    reference = walk(scenario, {**opinion.reference, **record})
    score = TurnScore(
        *opinion.grades,
        turn=turn,
        undetermined=reference.action is None,
        panel_labels=to_json(opinion.labels),
        reference_labels=to_json(opinion.reference),
        reference_path=list(reference.path),
        reference_action=reference.action,
        agent_action=opinion.action,
    )
    # An earlier reply may still be asking. The last one has to have decided.
    if reference.action is not None and opinion.action_agreed and (last or opinion.action is not None):
        score.action = float(opinion.action == reference.action)
    return score


def plain_outcome(scenario: Scenario, facts: Facts, record: Facts, opinion: Opinion) -> Outcome:
    return outcome_of(
        scenario,
        facts,
        record,
        opinion,
        lambda due: opinion.action == due.action if opinion.action_agreed else None,
    )
