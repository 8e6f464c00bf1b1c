"""What earlier sessions have stored. Only keys are held in memory; transcripts are read when their turn comes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from sagebench.engine.errors import InputError
from sagebench.engine.models.catalog import Model
from sagebench.engine.models.prices import Usage
from sagebench.engine.store.records import RETRIED, Table

NO_VOTES = b"[]"
_TOKENS = (
    "uncached_input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "visible_output_tokens",
    "reasoning_tokens",
)


class History:
    def __init__(self, files: Mapping[Table, Sequence[str]]) -> None:
        self._files = files
        self.completed: set[str] = set()  # dialogues that are never held again
        self.failed: set[str] = set()  # those with a failed attempt
        self.completed_by: Counter[tuple[str, str]] = Counter()  # model, scenario
        self.stored_by: Counter[tuple[str, str]] = Counter()  # the same, failed attempts included
        self.unjudged_by: Counter[str] = Counter()
        self.too_long_to_judge = 0
        self._unjudged: set[str] = set()
        self._half_judged: set[str] = set()
        self._panel = ""
        for dialogue_id, model, scenario, failure in self._rows(
            "dialogues", "dialogue_id", "model", "scenario", "failure"
        ):
            self.stored_by[model, scenario] += 1
            if failure in RETRIED:
                self.failed.add(dialogue_id)
            else:
                self.completed.add(dialogue_id)
                self.completed_by[model, scenario] += 1
        self.panels = {
            panel for panel, failure in self._rows("verdicts", "panel", "failure") if failure is None
        }

    def find_unjudged(self, panel: str) -> None:
        self._panel = panel
        waiting = set(self.completed)
        for dialogue_id, by, failure in self._rows("verdicts", "dialogue_id", "panel", "failure"):
            if by == panel and failure in RETRIED:
                self._half_judged.add(dialogue_id)
            elif by == panel:
                waiting.discard(dialogue_id)
                self.too_long_to_judge += failure is not None
        for dialogue_id, model, failure in (
            self._rows("dialogues", "dialogue_id", "model", "failure") if waiting else ()
        ):
            if failure is None and dialogue_id in waiting:
                self._unjudged.add(dialogue_id)
                self.unjudged_by[model] += 1
        self._half_judged &= self._unjudged

    def unjudged_dialogues(self, models: Collection[str]) -> Iterator[tuple[str, tuple[bytes, bytes]]]:
        """Each one's model, its record, and the votes of the last attempt at judging it."""
        votes = {}
        for row in self._records("verdicts", self._half_judged, ["dialogue_id", "panel", "votes"]):
            if row["panel"] == self._panel:
                votes[row["dialogue_id"]] = orjson.dumps(row["votes"])
        for row in self._records("dialogues", self._unjudged):
            if row["failure"] is None and row["model"] in models:
                yield row["model"], (orjson.dumps(row), votes.pop(row["dialogue_id"], NO_VOTES))

    def answers(self) -> dict[str, Any]:
        return {key: orjson.loads(answer) for key, answer in self._rows("answers", "key", "answer") if answer}

    def spent_by_session(self, models: Mapping[str, Model]) -> dict[int, float]:
        """Calls that had no price when they were made count at today's."""
        spent: dict[int, float] = defaultdict(float)
        for session, name, charged, *tokens in self._rows(
            "calls", "session", "model", "charged_usd", *_TOKENS
        ):
            if charged is None and tokens[0] is not None and name in models and (price := models[name].price):
                charged = price.cost(Usage(*tokens))
            spent[session] += charged or 0.0
        return spent

    def _rows(self, table: Table, *columns: str) -> Iterator[tuple[Any, ...]]:
        for batch in self._batches(table, columns, 16_384):
            yield from zip(*(batch[name].to_pylist() for name in columns), strict=True)

    def _records(
        self, table: Table, ids: set[str], columns: Sequence[str] | None = None
    ) -> Iterator[dict[str, Any]]:
        for batch in self._batches(table, columns, 256) if ids else ():
            wanted = [dialogue_id in ids for dialogue_id in batch["dialogue_id"].to_pylist()]
            if any(wanted):
                yield from batch.filter(pa.array(wanted)).to_pylist()

    def _batches(self, table: Table, columns: Sequence[str] | None, rows: int) -> Iterator[Any]:
        for path in self._files.get(table, ()):
            try:
                with pq.ParquetFile(path) as file:
                    yield from file.iter_batches(rows, columns=columns and list(columns), use_threads=False)
            except (OSError, pa.ArrowInvalid) as error:
                raise InputError(f"{path} is damaged: {error}") from None
