"""What a reader of the summary must know: what has no score, which agents are programs, and the cost."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sagebench.analysis.figures import dollars, entrant_name
from sagebench.analysis.modes import mode_of, reading_caveat
from sagebench.engine.builtin_names import is_builtin

Row = Mapping[str, Any]

LISTED_MODELS = 4


def notes(run: Row, board: Sequence[Row], failures: Sequence[Row]) -> list[str]:
    return [*_failure_notes(board, failures), *_caveats(run, board), *_cost_notes(board)]


def _failure_notes(board: Sequence[Row], failures: Sequence[Row]) -> Iterable[str]:
    kinds: dict[str, Counter[str]] = {}
    for row in failures:
        kinds.setdefault(row["status"], Counter())[row["model"]] += row["dialogues"]
    counts = [f"{each.total():,} {kind} ({_list(sorted(each))})" for kind, each in sorted(kinds.items())]
    missing = sum(row["planned"] - row["scored"] for row in board) - sum(row["dialogues"] for row in failures)
    if missing > 0:
        counts.append(f"{missing:,} not run yet")
    if counts:
        yield f"Dialogues without a score: {', '.join(counts)}."
    for column, what in (("refusals", "a refusal"), ("cut_offs", "cut-off output")):
        if models := [entrant_name(row) for row in board if row[column]]:
            yield f"Format errors from {what}: {sum(row[column] for row in board):,} ({_list(models)})."


def _caveats(run: Row, board: Sequence[Row]) -> Iterable[str]:
    if unobserved := mode_of(run).not_observed:
        yield f"Not observed: {unobserved}"
    ranks = [row["rank"] for row in board if row["rank"]]
    if len(set(ranks)) < len(ranks):
        yield "A rank is 1 plus the number of models that a paired test finds better, so ties share it."
    if any(row["scored"] and not row["rank"] for row in board):
        yield "A model is not ranked while too few of its dialogues have a score."
    if any(row["baseline"] for row in board):
        yield "A baseline is a built-in program, not a language model."
    if is_builtin(run["user_model"]):
        yield f"The customers were scripted ({run['user_model']}), not played by a model."
    if built_in := [judge for judge in run["judges"] if is_builtin(judge)]:
        yield f"The chat grades of {_list(built_in)} are heuristics, not a model's opinion."
    yield from filter(None, [reading_caveat(run)])


def _cost_notes(board: Sequence[Row]) -> Iterable[str]:
    spenders = [row for row in board if row["scored"] or row["total_cost_usd"]]
    if unknown := [row["model"] for row in spenders if row["total_cost_usd"] is None]:
        yield f"The total cost is unknown for {_list(unknown)}: a price or a token count is missing."
    elif total := sum(row["total_cost_usd"] for row in spenders):
        yield f"These dialogues cost {dollars(total)}, customers and judges included."
    if unpriced := sum(row["unpriced_failed_calls"] for row in board):
        yield f"Failed calls of unknown cost, not counted: {unpriced:,}."


def _list(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED_MODELS} more" if len(names) > LISTED_MODELS else ""
    return ", ".join(names[:LISTED_MODELS]) + more
