"""Which chunks of knowledge each goal's customers ask about, and in what order."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sagebench.engine.knowledge.chunk import Chunk
from sagebench.engine.knowledge.terms import terms

GOOD_FIT = 0.5  # a chunk fits a goal well if it scores at least this share of the goal's best chunk
TITLE_WEIGHT = 2

_GOLDEN = (math.sqrt(5) - 1) / 2


def chunks_by_goal(chunks: Sequence[Chunk], goals: Mapping[str, str], seed: int) -> dict[str, list[int]]:
    """For each goal, indexes into `chunks`, in the order in which its cases use them (cyclically).

    The goals take turns to pick unassigned chunks: first those that fit well, then those that fit a little,
    then the rest. Every chunk therefore goes to one goal, except that a goal left without a fitting chunk, or
    without any, shares one with another goal.
    """
    if goals and not chunks:
        raise ValueError("there are no pieces to match")
    names = sorted(goals)
    sources = [chunk.source for chunk in chunks]
    rng = {name: random.Random(f"{seed}/{name}") for name in names}
    good, slight = {}, {}
    for name, fits in _fits(chunks, goals):
        threshold = GOOD_FIT * max(fits.values(), default=0)
        good[name] = [index for index, fit in fits.items() if fit >= threshold]
        slight[name] = [index for index, fit in fits.items() if fit < threshold]

    chosen: dict[str, list[int]] = {name: [] for name in names}
    taken: set[int] = set()
    for tier in (good, slight):
        free = {name: [index for index in tier[name] if index not in taken] for name in names}
        # The goal with the least choice picks first.
        turns = sorted(names, key=lambda name: len(free[name]))
        _take_turns({name: _spread(free[name], sources, rng[name]) for name in turns}, chosen, taken)
        for name in names:
            if good[name] and not chosen[name]:
                chosen[name].append(rng[name].choice(sorted(good[name])))

    rest = [index for index in range(len(chunks)) if index not in taken]
    for place, name in enumerate(sorted(names, key=lambda name: len(chosen[name]))):
        chosen[name] += _spread(rest[place :: len(names)], sources, rng[name])
    return {name: chosen[name] or [rng[name].randrange(len(chunks))] for name in goals}


def _fits(chunks: Sequence[Chunk], goals: Mapping[str, str]) -> Iterator[tuple[str, dict[int, float]]]:
    """Each goal's score for each chunk, from the terms they share. Terms rare among chunks and goals weigh more."""
    wanted = {name: set(terms(f"{name} {description}")) for name, description in goals.items()}
    vocabulary = set().union(*wanted.values())
    in_title: dict[str, list[int]] = defaultdict(list)
    in_text: dict[str, list[int]] = defaultdict(list)
    for index, chunk in enumerate(chunks):
        title = vocabulary.intersection(terms(chunk.title))
        for term in title:
            in_title[term].append(index)
        for term in vocabulary.intersection(terms(chunk.text)) - title:
            in_text[term].append(index)
    for name, own in wanted.items():
        fits: dict[int, float] = defaultdict(float)
        for term in sorted(own):
            if frequency := len(in_title[term]) + len(in_text[term]):
                weight = math.log(1 + len(chunks) / frequency) / sum(
                    term in other for other in wanted.values()
                )
                for indexes, factor in ((in_title[term], TITLE_WEIGHT), (in_text[term], 1)):
                    for index in indexes:
                        fits[index] += weight * factor
        yield name, fits


def _take_turns(preferences: dict[str, Iterator[int]], chosen: dict[str, list[int]], taken: set[int]) -> None:
    while preferences:
        for name, preferred in list(preferences.items()):
            for index in preferred:
                if index not in taken:
                    taken.add(index)
                    chosen[name].append(index)
                    break
            else:
                del preferences[name]


def _spread(indexes: Iterable[int], sources: list[str], rng: random.Random) -> Iterator[int]:
    """Takes one chunk from each file in turn, so that a short FAQ is not lost beside a long catalogue."""
    by_source: dict[str, list[int]] = defaultdict(list)
    for index in sorted(indexes):
        by_source[sources[index]].append(index)
    files = [_strides(members, rng.randrange(len(members))) for members in by_source.values()]
    rng.shuffle(files)
    while files:
        unfinished = []
        for file in files:
            if (next_index := next(file, None)) is not None:
                unfinished.append(file)
                yield next_index
        files = unfinished


def _strides(members: list[int], start: int) -> Iterator[int]:
    """All members, in golden-ratio steps, so that any prefix is spread about evenly over the file."""
    count = len(members)
    step = round(count * _GOLDEN)
    while math.gcd(step, count) != 1:
        step += 1
    return (members[(start + turn * step) % count] for turn in range(count))
