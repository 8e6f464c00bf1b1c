"""What each kind of run is ranked by, and which scores it has. `runs.metric` says which kind a run is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import duckdb

from sagebench.analysis.output import records
from sagebench.analysis.sqltext import literal
from sagebench.engine.builtin_names import HEURISTIC_JUDGE
from sagebench.engine.errors import InputError


@dataclass(frozen=True)
class Headline:
    scores: tuple[str, ...]  # all that the run has; it is ranked by the first
    kind: str
    not_observed: str | None = None  # for a reader who would miss the others

    @property
    def metric(self) -> str:
        return self.scores[0]

    @property
    def conduct(self) -> str:
        """The score that says best whether a dialogue went wrong."""
        return "logic" if "logic" in self.scores else self.metric


HEADLINES = {
    headline.metric: headline
    for headline in (
        Headline(
            ("overall", "logic", "chat", "success", "classification", "path", "action"),
            "a run in report mode",
        ),
        Headline(("ujcs", "journey_coverage", "chat", "success"), "a run in tools mode"),
        Headline(
            ("success", "action", "chat"),
            "a run of agents that answer in plain text",
            "classification, path, logic, overall and execution gap, since the agents state no labels or path.",
        ),
        Headline(
            ("chat",), "a run without a procedure", "every score but chat, since there is no procedure."
        ),
    )
}
METRICS = tuple(dict.fromkeys(name for headline in HEADLINES.values() for name in headline.scores))


def headline_of(row: Mapping[str, Any]) -> Headline:
    """For a row of `runs` or of `leaderboard`."""
    return HEADLINES[row["metric"]]


def run_headline(connection: duckdb.DuckDBPyConnection, run: str) -> Headline:
    return headline_of(records(connection, f"SELECT metric FROM runs WHERE run = {literal(run)}")[0])


def reading_caveat(run: Mapping[str, Any]) -> str | None:
    """For a row of `runs`, if a heuristic reads actions from plain text."""
    if run["metric"] != "success" or HEURISTIC_JUDGE not in run["judges"]:
        return None
    return (
        f"{HEURISTIC_JUDGE} finds an action only where a reply spells out its name, so action and success may be "
        "misread. For figures to act on, rejudge with a model."
    )


def require_score(connection: duckdb.DuckDBPyConnection, run: str, metric: str) -> None:
    headline = run_headline(connection, run)
    if metric not in headline.scores:
        raise InputError(
            f"{run} is {headline.kind}, which has no score {metric!r}. It has {', '.join(headline.scores)}."
        )


def require_one_mode(connection: duckdb.DuckDBPyConnection) -> None:
    first, *others = records(connection, "SELECT run, mode FROM runs")
    for other in others:
        if other["mode"] != first["mode"]:
            raise InputError(
                f"{first['run']} ran in {first['mode']} mode and {other['run']} in {other['mode']} mode. "
                "Their scores do not measure the same thing: give both sweeps the same mode."
            )
