"""The figures that the pages show. Each comes from a view, so that pages and SQL cannot disagree."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb

from sagebench.analysis.output import records
from sagebench.analysis.pages.drawing import draw_procedure
from sagebench.analysis.sources import is_baseline
from sagebench.engine.document import Document
from sagebench.engine.procedure.load import build_scenario

_ROOM_FOR_FIGURES = 30

_WHOLE_VIEWS = (
    "leaderboard",
    "scenario_metrics",
    "intent_metrics",
    "intensity_metrics",
    "depth_metrics",
    "node_metrics",
    "empathy_resilience",
    "route_coverage",
    "failures",
    "errors",
    "usage",
)
# A report is passed on, so it holds neither the run's location nor its endpoints' settings.
_QUERIES = {view: f"SELECT * EXCLUDE (run) FROM {view}" for view in _WHOLE_VIEWS} | {
    "weights": "FROM weights",
    "edge_metrics": "SELECT * EXCLUDE (run) FROM edge_metrics WHERE first_divergences > 0",
    "divergences": """
        SELECT model, agent_style, scenario, node, target, left(went_to, 80) AS went_to, cause, turns
        FROM divergences
        QUALIFY row_number() OVER (
            PARTITION BY model, agent_style, scenario, node ORDER BY turns DESC, target, went_to, cause
        ) <= 3
        ORDER BY model, agent_style, scenario, node, turns DESC, target, went_to, cause""",
}


def overview(connection: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    (run,) = records(
        connection, "SELECT run AS name, created_at, sagebench_version, user_model, panel, judges FROM runs"
    )
    run["name"] = Path(run["name"]).resolve().name
    run["scripted_user"] = is_baseline(run["user_model"])
    run["heuristic_judges"] = list(filter(is_baseline, run["judges"]))
    stored = records(connection, "SELECT scenario, data FROM internal.scenarios")
    return {
        "run": run,
        "scenarios": [_scenario(row["scenario"], row["data"]) for row in stored],
        **{name: records(connection, query) for name, query in _QUERIES.items()},
    }


def judges(connection: duckdb.DuckDBPyConnection) -> list[dict[str, Any]]:
    """Apart from the overview, since it reads every vote and one page needs it."""
    return records(
        connection, "SELECT * EXCLUDE (run) FROM judge_metrics SEMI JOIN runs USING (panel) ORDER BY judge"
    )


def _scenario(name: str, data: dict[str, Any]) -> dict[str, Any]:
    scenario = build_scenario(Document(name, data))
    return {
        "id": name,
        "title": scenario.title or name,
        "about": scenario.about,
        "nodes": [
            {"name": node.name, "title": node.title or node.name, "about": node.about}
            for node in scenario.nodes.values()
        ],
        "drawing": asdict(draw_procedure(scenario, room_under_title=_ROOM_FOR_FIGURES)),
    }
