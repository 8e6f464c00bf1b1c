"""How varied the customers' wording is."""

import math
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

MTLD_THRESHOLD = 0.72
MTLD_SHORTEST_RUN = 10
HDD_SAMPLE = 42
MIN_TOKENS = 50  # below this MTLD and HD-D say more about the length than about the text
MAX_COMPARED_TOKENS = 100_000

_SPACELESS = r"\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_SPACELESS}]|[^\W_{_SPACELESS}]+(?:'[^\W_{_SPACELESS}]+)*")


@dataclass(frozen=True, slots=True)
class Diversity:
    """A measure is None where the text is too short for it."""

    messages: int
    tokens: int
    vocabulary: int
    distinct_1: float | None
    distinct_2: float | None
    distinct_3: float | None
    mtld: float | None
    hdd: float | None


def tokens(text: str) -> list[str]:
    """Words in lower case, without punctuation. In Chinese each character is a token."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'"))


def diversity(messages: Iterable[str]) -> Diversity:
    """Measures the messages in the order given. All measures depend on length, so compare with `at_equal_length`."""
    return _measure([words for message in messages if (words := tokens(message))])


def at_equal_length(sets: Mapping[str, Sequence[str]], seed: int = 0) -> dict[str, Diversity]:
    """Measures each set on as many tokens as the smallest has, from messages drawn at random.

    A set that is too short to measure is measured whole, and does not cut the others down.
    """
    drawn = {name: _draw(messages, seed) for name, messages in sets.items()}
    sizes = [size for sample in drawn.values() if (size := sum(map(len, sample))) >= MIN_TOKENS]
    budget = min([*sizes, MAX_COMPARED_TOKENS])
    return {name: _measure(_first_tokens(sample, budget)) for name, sample in drawn.items()}


def _draw(messages: Sequence[str], seed: int) -> list[list[str]]:
    shuffled = sorted(messages)  # so that the order in which they came does not matter
    random.Random(seed).shuffle(shuffled)
    return _first_tokens(map(tokens, shuffled), MAX_COMPARED_TOKENS)


def _first_tokens(messages: Iterable[list[str]], budget: int) -> list[list[str]]:
    kept = []
    for words in filter(None, messages):
        kept.append(words[:budget])
        budget -= len(words)
        if budget <= 0:
            break
    return kept


def _measure(messages: list[list[str]]) -> Diversity:
    words = [word for message in messages for word in message]
    long_enough = len(words) >= MIN_TOKENS
    return Diversity(
        messages=len(messages),
        tokens=len(words),
        vocabulary=len(set(words)),
        distinct_1=_distinct(messages, 1),
        distinct_2=_distinct(messages, 2),
        distinct_3=_distinct(messages, 3),
        mtld=_mtld(words) if long_enough else None,
        hdd=_hdd(words) if long_enough else None,
    )


def _distinct(messages: list[list[str]], size: int) -> float | None:
    """Distinct-n: the share of n-grams that are different. No n-gram spans two messages."""
    grams = [tuple(words[at : at + size]) for words in messages for at in range(len(words) - size + 1)]
    return len(set(grams)) / len(grams) if grams else None


def _mtld(words: list[str]) -> float | None:
    """MTLD: the mean length of a stretch whose type-token ratio stays above the threshold.

    It is averaged over reading forwards and backwards. None if no word repeats.
    """
    runs = [_runs(words), _runs(words[::-1])]
    return fmean(len(words) / count for count in runs) if all(runs) else None


def _runs(words: list[str]) -> float:
    finished, length = 0, 0
    seen: set[str] = set()
    for word in words:
        if length >= MTLD_SHORTEST_RUN and len(seen) / length < MTLD_THRESHOLD:
            finished, length, seen = finished + 1, 0, set()
        seen.add(word)
        length += 1
    return finished + (1 - len(seen) / length) / (1 - MTLD_THRESHOLD)


def _hdd(words: list[str]) -> float:
    """HD-D: the expected share of different words among 42 drawn without replacement."""
    draws = math.comb(len(words), HDD_SAMPLE)
    types_by_count = Counter(Counter(words).values())
    present = (
        types * (1 - math.comb(len(words) - count, HDD_SAMPLE) / draws)
        for count, types in types_by_count.items()
    )
    return sum(present) / HDD_SAMPLE
