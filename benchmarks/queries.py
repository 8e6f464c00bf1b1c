"""Times queries through the command line, on a made-up run of 27 models and a million turns.

Every turn is scored, by three judges, and has two calls. The run is timed in three shapes: 9,000 parts
(3,000 of each table, as after 100 minutes if compaction never ran), 3,000 parts, and compacted.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from random import Random

from sagebench.engine.procedure.routes import list_routes
from sagebench.engine.procedure.rules import Walk
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.procedure.space import Space
from sagebench.engine.store import parquet, records
from sagebench.engine.store.folder import Part, RunFolder
from sagebench.engine.store.manifest import Manifest
from sagebench.engine.store.writer import Writer
from sagebench.scenarios import SAGE_SCENARIOS, load_scenario

MODELS = [f"model-{number}" for number in range(27)]
JUDGES = MODELS[:3]
TURNS = 10
DIALOGUES = 100_000
PARTS = 3_000  # of each table
REPEATS = 3
WORDS = [
    "please",
    "refund",
    "order",
    "parcel",
    "plan",
    "thanks",
    "sorry",
    "today",
    "account",
    "fee",
    "change",
    "late",
    "help",
    "check",
    "agent",
]

Lines = dict[records.Table, bytes]


def measure() -> dict[str, float]:
    """Seconds of wall time, start-up included; the median of three tries."""
    with tempfile.TemporaryDirectory() as temporary:
        small, large = Path(temporary, "small"), Path(temporary, "large")
        build(small, dialogues=1_000, parts=5)
        seconds = {"small_sql_s": _time(small, "SELECT * FROM leaderboard")}
        build(large, DIALOGUES, PARTS)
        for shape in _shapes(RunFolder(large)):
            for view in ("leaderboard", "node_metrics"):
                seconds[f"{view}_{shape}_s"] = _time(large, f"SELECT * FROM {view}")
        return seconds


def build(location: Path, dialogues: int, parts: int) -> None:
    scenarios = [load_scenario(name) for name in SAGE_SCENARIOS]
    routes = [(scenario, route) for scenario in scenarios for route in list_routes(Space(scenario))]
    cases = [routes[number % len(routes)] for number in range(-(-dialogues // len(MODELS)))]
    folder = RunFolder(location)
    with folder.storage.writing():
        writer = Writer(folder)
        writer.save_manifest(_manifest(scenarios, cases))
        held = _dialogues(cases)
        for part in range(parts):
            batch = list(islice(held, (part + 1) * dialogues // parts - part * dialogues // parts))
            for table in records.TABLES:
                writer.append_part(table, b"".join(lines[table] for lines in batch))


def _shapes(folder: RunFolder) -> Iterator[str]:
    """Merges the run's parts further at each step, and names the shape that it is then in."""
    yield "9000_parts"
    for table in records.TABLES:
        parts = folder.parts(table)[0][1:]
        for group in (parts[start : start + 3] for start in range(0, len(parts), 3)):
            merged = parquet.merge(table, (folder.storage.read(part.name) for part in group))
            folder.storage.write(Part(table, group[0].first, group[-1].last).name, merged)
            folder.storage.discard([part.name for part in group])
    yield "3000_parts"
    Writer(folder).compact()
    yield "compacted"


def _time(run: Path, query: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        command = [sys.executable, "-m", "sagebench", "sql", str(run), query, "--format", "json"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    return sorted(once() for _ in range(REPEATS))[REPEATS // 2]


def _manifest(scenarios: list[Scenario], cases: list[tuple[Scenario, Walk]]) -> Manifest:
    plan = [
        {"scenario": scenario.id, "route": route.route, "intent": "any", "intensity": "zero"}
        | {"case_kind": None, "dialogues": 1}
        for scenario, route in cases
    ]
    return Manifest(
        created_at="",
        sagebench_version="",
        sweep={"mode": "report", "agent_styles": ["static"]},
        scenarios={scenario.id: scenario.source for scenario in scenarios},
        prompts={},
        service=MODELS,
        user=MODELS[0],
        models={},
        plan=plan,
        panel="panel",
        panels={"panel": {"judges": JUDGES}},
    )


def _dialogues(cases: list[tuple[Scenario, Walk]]) -> Iterator[Lines]:
    random = Random(0)
    texts = [" ".join(random.choices(WORDS, k=30)) for _ in range(10_000)]
    for number, (scenario, route) in enumerate(cases):
        for weakness, model in enumerate(MODELS):
            ending = records.Ending(
                dialogue_id=blake2b(f"{model} {number}".encode(), digest_size=10).hexdigest(),
                session=1,
                model=model,
                mode="report",
                agent_style="static",
                scenario=scenario.id,
                case_id=f"{scenario.id}/case-{number}/seed-0",
                intent="any",
                intensity="zero",
                route=route.route or "",
                case_kind=None,
                trial=1,
                expected_action=route.action or "",
                turns=TURNS,
                end_reason="max_turns",
            )
            labels = {name: random.choice(fact.values or (0,)) for name, fact in scenario.fields.items()}
            yield _records(ending, route, records.to_json(labels), weakness / 50, texts, random)


def _records(
    ending: records.Ending, route: Walk, labels: str, error_rate: float, texts: list[str], random: Random
) -> Lines:
    path = list(route.path)
    exchanges, scores, votes, calls = [], [], [], []
    for turn in range(1, TURNS + 1):
        said, reply = random.choices(texts, k=2)
        exchanges.append(
            records.Exchange(
                turn, said, None, labels + reply, None, False, reply, labels, path, route.action, "{}"
            )
        )
        grades = [float(grade) for grade in random.choices((3, 6, 9), k=len(records.GRADES))]
        votes += [
            records.Vote(*grades, turn=turn, judge=judge, labels=labels, raw_output=labels)
            for judge in JUDGES
        ]
        scores.append(_score(turn, grades, route, labels, error_rate, random))
        for role in ("user", "service"):
            call = records.Call(
                1, role, ending.model, "lab", ending.dialogue_id, ending.model, "static", turn, 1, 0.0
            )
            call.latency_ms, call.cost_usd = 2_000 * random.random(), random.random() / 100
            calls.append(call)
    same = asdict(ending)
    dialogue = records.Dialogue(*same.values(), None, None, texts[0], labels, "{}", 0.0, 1.0, exchanges)
    verdict = records.Verdict(
        *same.values(), "panel", None, None, scores[-1].action, False, route.route, scores, votes
    )
    return {
        "calls": b"".join(map(records.to_line, calls)),
        "dialogues": records.to_line(dialogue),
        "verdicts": records.to_line(verdict),
    }


def _score(
    turn: int, grades: list[float], route: Walk, labels: str, error_rate: float, random: Random
) -> records.TurnScore:
    wrong = random.random() < error_rate
    right = random.randrange(len(route.path)) if wrong else len(route.path)
    share = right / len(route.path)
    score = records.TurnScore(*grades, turn=turn, transition_error=wrong, nodes_right=right)
    score.classification = score.path = score.path_overlap = share
    score.action = score.path_exact = float(not wrong)
    score.panel_labels = score.reference_labels = score.agent_labels = labels
    score.reference_path, score.reference_outputs = list(route.path), "{}"
    score.reference_action = score.agent_action = route.action
    if wrong:
        score.divergence_node, score.divergence_to = route.path[right], route.action
        score.divergence_cause = random.choice(("label", "transition"))
    return score


if __name__ == "__main__":
    for name, seconds in measure().items():
        print(f"{name:32}{seconds:6.2f}")
