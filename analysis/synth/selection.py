"""Which confirmed dialogues to keep, and on which side of the split."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from hashlib import blake2b
from math import ceil
from statistics import median_high
from typing import Literal, NamedTuple
from zlib import crc32

from sagebench.analysis.diversity import tokens

Split = Literal["train", "test"]
SPLITS: tuple[Split, ...] = ("train", "test")
SHINGLE = 3  # words


class Cell(NamedTuple):
    """The unit of balancing."""

    scenario: str
    case_kind: str | None
    route: str
    intensity: str


def split_of(case_id: str, test_share: float) -> Split:
    """By the case alone, so that no case changes sides when the run grows."""
    draw = int.from_bytes(blake2b(case_id.encode(), digest_size=8).digest()) / 2**64
    return "test" if draw < test_share else "train"


def shingles(text: str) -> frozenset[int]:
    words = tokens(text)
    runs = (words[start : start + SHINGLE] for start in range(max(len(words) - SHINGLE + 1, 1)))
    return frozenset(crc32(" ".join(run).encode()) for run in runs)


class Originals:
    """Finds texts whose Jaccard similarity to an earlier one of their group reaches the threshold.

    Two such sets share one of their first few shingles, so only those are indexed. Nothing is missed.
    """

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._index: dict[tuple[Hashable, int], list[frozenset[int]]] = defaultdict(list)

    def admit(self, group: Hashable, text: str) -> bool:
        own = shingles(text)
        first = sorted(own)[: len(own) - ceil(self._threshold * len(own) - 1e-9) + 1]
        for other in {other for shingle in first for other in self._index.get((group, shingle), ())}:
            shared = len(own & other)
            if shared / (len(own) + len(other) - shared) >= self._threshold:
                return False
        for shingle in first:
            self._index[group, shingle].append(own)
        return True


def balanced(cells: Mapping[Cell, Sequence[str]], per_cell: int | None) -> dict[Cell, Sequence[str]]:
    """Cut to the scenario's median: the smallest cell would cost too much wherever the teacher is weak."""
    sizes = defaultdict(list)
    for cell, members in cells.items():
        sizes[cell.scenario, cell.case_kind].append(len(members))
    shares = {key: per_cell or median_high(each) for key, each in sizes.items()}
    return {cell: members[: shares[cell.scenario, cell.case_kind]] for cell, members in cells.items()}
