"""Retrieval by BM25, with a bounded amount of work for each query."""

import heapq
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence

from sagebench.engine.errors import InputError
from sagebench.engine.knowledge.chunk import Chunk
from sagebench.engine.knowledge.terms import terms

QUERY_CHARACTERS = 4_000  # a longer query is cut to its start and its end
RARE_TERMS = 32
COMMON_TERMS = 4
RANKED_CHUNKS = 2_000  # per SQL statement: a search blocks the event loop, about 2 microseconds a chunk
TITLE_WEIGHT = 3

_SCORES = f"SELECT rowid, -bm25(chunks, {TITLE_WEIGHT}, 1) FROM chunks WHERE chunks MATCH ? LIMIT ?"


class Index:
    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks = chunks
        self._frequency: Counter[str] = Counter()  # how many chunks contain each term
        # The index may be built in one thread and searched in another.
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            self._database.execute(
                "CREATE VIRTUAL TABLE chunks USING fts5(title, text, content='', tokenize=ascii)"
            )
        except sqlite3.OperationalError as error:
            raise InputError(f"Searching knowledge needs a Python whose SQLite has FTS5: {error}.") from None
        with self._database:
            self._database.executemany(
                "INSERT INTO chunks (rowid, title, text) VALUES (?, ?, ?)", self._rows()
            )
            self._database.execute("INSERT INTO chunks (chunks) VALUES ('optimize')")

    def __del__(self) -> None:
        self._database.close()

    def search(self, text: str, count: int) -> list[Chunk]:
        """Up to `count` chunks that share a term with the text, the best first."""
        rare, common = self._query_terms(text)
        scores: dict[int, float] = {}
        if rare:
            self._score(_joined(rare, "OR"), scores)
        if rare and common:
            self._score(f"({_joined(rare, 'OR')}) AND ({_joined(common, 'OR')})", scores)
        # A common term matches too many chunks to rank. Require all of them, then drop one at a time.
        while common and self._score(_joined(common, "AND"), scores) < count:
            common.pop()
        return [
            self._chunks[row] for row in heapq.nsmallest(count, scores, key=lambda row: (-scores[row], row))
        ]

    def _rows(self) -> Iterator[tuple[int, str, str]]:
        for row, chunk in enumerate(self._chunks):
            title, text = terms(chunk.title), terms(chunk.text)
            self._frequency.update({*title, *text})
            yield row, " ".join(title), " ".join(text)

    def _query_terms(self, text: str) -> tuple[list[str], list[str]]:
        """The query's rare terms, which together match at most RANKED_CHUNKS chunks, and the next few terms."""
        if len(text) > QUERY_CHARACTERS:
            text = f"{text[: QUERY_CHARACTERS // 2]} {text[-QUERY_CHARACTERS // 2 :]}"
        known = sorted((self._frequency[term], term) for term in set(terms(text)) if term in self._frequency)
        rare, reached = 0, 0
        for frequency, _ in known[:RARE_TERMS]:
            reached += frequency
            if min(reached, len(self._chunks)) > RANKED_CHUNKS:
                break
            rare += 1
        ordered = [term for _, term in known]
        return ordered[:rare], ordered[rare : rare + COMMON_TERMS]

    def _score(self, expression: str, scores: dict[int, float]) -> int:
        rows = self._database.execute(_SCORES, (expression, RANKED_CHUNKS)).fetchall()
        for row, score in rows:
            scores[row] = max(score, scores.get(row, 0))
        return len(rows)


def _joined(query_terms: list[str], operator: str) -> str:
    # A term holds only letters and digits, and in quotes it is never an operator.
    return f" {operator} ".join(f'"{term}"' for term in query_terms)
