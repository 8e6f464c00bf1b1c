"""A run's dialogues, whole, one after the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sagebench.analysis.connection import Connection
from sagebench.analysis.output import fetch

VIEWS = "dialogues internal.stored_dialogues internal.turn_scores"

_QUERY = """
    WITH scores AS (
        SELECT dialogue_id, list({
            turn: turn, undetermined: undetermined, classification: classification, path: path, action: action
        }) AS scores
        FROM internal.turn_scores GROUP BY ALL
    )
    SELECT
        dialogue_id, d.case_id, d.model, d.agent_style, d.scenario, d.route, d.intent, d.intensity, d.case_kind,
        d.setback, status, d.end_reason, d.success, d.user_drift, d.chat, s.record, s.exchanges, scores
    FROM dialogues AS d
    JOIN internal.stored_dialogues AS s USING (dialogue_id, session)
    LEFT JOIN scores USING (dialogue_id)
    ORDER BY dialogue_id
"""


@dataclass
class Stored:
    dialogue_id: str
    case_id: str
    model: str
    agent_style: str
    scenario: str
    route: str
    intent: str
    intensity: str
    case_kind: str | None  # None in report mode
    setback: str | None
    status: str
    end_reason: str
    success: float | None
    user_drift: bool | None
    chat: float | None
    record: str  # JSON, as the agent was shown it
    exchanges: list[dict[str, Any]]
    scores: list[dict[str, Any]] | None

    def score_of(self, turn: int) -> dict[str, Any] | None:
        return next((score for score in self.scores or () if score["turn"] == turn), None)


def stored_dialogues(connection: Connection) -> Iterator[Stored]:
    """By their ids, which are hashes, so that whatever takes the first few takes a random sample."""
    return (Stored(*row) for row in fetch(connection, _QUERY).rows)
