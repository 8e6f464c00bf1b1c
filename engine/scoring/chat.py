"""The chat scorer: the panel's grades for each reply."""

from sagebench.engine.scoring.scorer import ScorerInput
from sagebench.engine.scoring.voting import Opinion
from sagebench.engine.store.records import GRADES, Scores, TurnScore
from sagebench.engine.values import to_json


def score_chat(given: ScorerInput) -> Scores:
    return Scores(scores=[_grade_turn(turn, opinion) for turn, opinion in given.opinions.items()])


def _grade_turn(turn: int, opinion: Opinion | None) -> TurnScore:
    if opinion is None:
        return TurnScore(*[0.0] * len(GRADES), turn=turn, format_error=True)
    return TurnScore(*opinion.grades, turn=turn, format_error=False, panel_labels=to_json(opinion.labels))
