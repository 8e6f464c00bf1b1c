import importlib
import importlib.resources
import random
import sys
import types
import warnings

import pytest
from conftest import ROOT

from sagebench.analysis.diversity import Diversity, at_equal_length, diversity, tokens

FAQ = (ROOT / "examples/grounded/faq.md").read_text().split("\n\n")


@pytest.fixture(scope="module")
def library():
    """lexical-diversity finds its lemma list through pkg_resources, which setuptools no longer has."""
    locator = types.SimpleNamespace(
        resource_filename=lambda package, name: importlib.resources.files(package) / name
    )
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        patch.setitem(sys.modules, "pkg_resources", locator)
        return importlib.import_module("lexical_diversity.lex_div")


def drawn(seed, vocabulary, count):
    chance = random.Random(seed)
    return [" ".join(chance.choices(vocabulary, k=chance.randint(3, 12))) for _ in range(count)]


CHINESE = "我想退货这个帐篷漏水了请问运费多少钱什么时候能到"


@pytest.mark.parametrize(
    "messages",
    [
        FAQ,
        drawn(0, CHINESE, 40),
        *(drawn(seed, tokens(" ".join(FAQ))[: 5 * 3**seed], 30) for seed in range(5)),
    ],
)
def test_agreement_with_an_independent_library(library, messages):
    words, ours = tokens(" ".join(messages)), diversity(messages)
    theirs = (library.mtld(words), library.hdd(words), library.ttr(words))
    assert (ours.mtld, ours.hdd, ours.distinct_1) == pytest.approx(theirs, rel=1e-9)


def test_counts_by_hand_and_null_where_too_short():
    assert tokens("Don\u2019t, DON'T 退货X200!") == ["don't", "don't", "退", "货", "x200"]
    assert diversity(["my red tent", "My red boot!", "..."]) == Diversity(
        2, 6, 4, 4 / 6, 3 / 4, 1, None, None
    )
    assert diversity([]) == Diversity(0, 0, 0, None, None, None, None, None)
    assert diversity([f"w{n}" for n in range(60)]).mtld is None


def test_sets_are_compared_at_an_equal_number_of_tokens():
    words = [f"w{n}" for n in range(300)]
    sets = {
        "few": drawn(1, words, 60),
        "many": drawn(2, words, 2000),
        "dull": drawn(3, words[:30], 500),
        "tiny": ["hi"],
    }
    assert diversity(sets["many"]).distinct_1 < diversity(sets["few"]).distinct_1 / 10
    equal = at_equal_length(sets, seed=1)
    assert (
        equal["few"].tokens == equal["many"].tokens == equal["dull"].tokens == diversity(sets["few"]).tokens
    )
    assert equal["many"].distinct_1 == pytest.approx(equal["few"].distinct_1, abs=0.06)
    assert equal["dull"].mtld < equal["many"].mtld / 3 and equal["tiny"].mtld is None
    assert equal == at_equal_length({name: texts[::-1] for name, texts in sets.items()}, seed=1)
    assert equal != at_equal_length(sets, seed=2)
