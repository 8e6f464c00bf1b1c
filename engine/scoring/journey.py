"""The verdict in tools mode. The calls were scored without any judge; the panel adds grades and checks the user."""

import orjson

from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.scoring.logic import drifted
from sagebench.engine.scoring.voting import Opinion
from sagebench.engine.store.records import FORMAT_ERRORS, Dialogue, JourneyScore, TurnScore, Verdict
from sagebench.engine.values import to_json

# What an agent may do for a request that the procedure has no route for.
_ANSWERS_TO_A_REQUEST = ("wrong_branch", "unknown_tool", "repeated_step", "skipped_step")


def graded_turn(turn: int, opinion: Opinion | None) -> TurnScore:
    """Without an opinion, the turn is a format error. Labels and path are not stated, so they have no score."""
    if opinion is None:
        return TurnScore(0, 0, 0, 0, 0, turn=turn, format_error=True, undetermined=None)
    return TurnScore(*opinion.grades, turn=turn, undetermined=None, panel_labels=to_json(opinion.labels))


def conclude_journey(
    verdict: Verdict, scenario: Scenario, dialogue: Dialogue, journey: JourneyScore, last: Opinion | None
) -> None:
    """The journey's divergence goes on the last turn, where the node views find it."""
    # The scripted user keeps to its case, whatever a judge reads.
    if dialogue.exchanges[-1].disclosed is not None:
        verdict.user_drift = False
    elif last is not None:
        verdict.user_drift = drifted(
            scenario, orjson.loads(dialogue.facts), orjson.loads(dialogue.record), last
        )
    if verdict.user_drift:
        return
    failure = journey.failure
    if last is not None and last.uncovered_request and failure in _ANSWERS_TO_A_REQUEST:
        failure = "uncovered_request"
    verdict.ujcs, verdict.journey_coverage, verdict.journey_failure = journey.ujcs, journey.coverage, failure
    verdict.success = float(failure is None and dialogue.end_reason not in FORMAT_ERRORS)
    verdict.reached_route = dialogue.route if dialogue.case_kind == "correct_context" else None
    score = verdict.scores[-1]
    score.reference_path, score.nodes_right = journey.reference_path, journey.nodes_right
    score.reference_action, score.agent_action = journey.reference_action, journey.agent_action
    if failure is not None:
        score.divergence_node, score.divergence_cause = journey.reference_path[journey.nodes_right], failure
        score.divergence_to = journey.divergence_to
