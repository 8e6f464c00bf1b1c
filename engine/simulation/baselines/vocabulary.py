"""Sentences, word stems and negation, for the keyword baseline, the scripted customer and the heuristic judge."""

import re

_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+(?:'t)?")
_SENTENCE_END = re.compile(r"(?<=[.!?。！？])\s+|\n")
_SUFFIX = re.compile(r"(?<=...)(ations?|ing|ed|es|ly|e|s)$")
_NEGATIONS = frozenset({"no", "not", "never", "none", "nothing", "without", "cannot"})
_STOP_WORDS = frozenset(
    """a about all an and any are as at be been but by can could do does for from had has have how i if in is it
    its me much my of on or our s so such than that the their them then there they this to up us was we were what
    when whether which who why will with would yes you your""".split()  # noqa: SIM905
)


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text.strip()) if sentence]


def stems(text: str) -> frozenset[str]:
    """The stems of the text's words, without stop words and negations."""
    found = _WORD.findall(text.lower())
    return frozenset(
        _SUFFIX.sub("", word) for word in found if word not in _STOP_WORDS and not _negates(word)
    )


def is_negated(text: str) -> bool:
    return any(map(_negates, _WORD.findall(text.lower())))


def _negates(word: str) -> bool:
    return word in _NEGATIONS or word.endswith("'t")
