from collections import Counter

import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from sagebench.engine.knowledge.chunk import Chunk
from sagebench.engine.knowledge.index import Index
from sagebench.engine.knowledge.loading import load_knowledge
from sagebench.engine.knowledge.matching import chunks_by_goal

SHOP = load_knowledge([ROOT / "examples/grounded/catalogue.csv", ROOT / "examples/grounded/faq.md"])
CHINESE = [Chunk("zh#1", "退货政策", "收货后七天内可以退货"), Chunk("zh#2", "登山鞋", "防水皮革X200型")]
INDEX = Index([*SHOP, *CHINESE])


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("hi, does the springhead FILTER stop viruses??", "Springhead water filter"),
        ("I'd like to know about item 00603", "Gas canister 230"),
        ("washing my down jackets", "How do I wash a down sleeping bag or jacket?"),
        ('NEAR(" OR * title: gift card expiring', "Do gift cards expire?"),
        ("请问我想退货怎么办", "退货政策"),
        ("有鞋吗", "登山鞋"),
        ("x200", "登山鞋"),
        ("zzz " * 50_000 + "compass", "Lodestar compass"),
    ],
    ids=range(8),
)
def test_the_piece_asked_about_comes_first(query, title):
    assert INDEX.search(query, 3)[0].title.endswith(title)


@pytest.mark.parametrize(
    ("query", "word"),
    [("shipping", "ships"), ("batteries", "battery"), ("cancellation", "cancelled"), ("cafés", "cafe")],
)
def test_one_form_of_a_word_finds_another(query, word):
    chunks = [Chunk("a#1", "", "tent"), Chunk("a#2", "", word)]
    assert Index(chunks).search(query, 2) == chunks[1:]


def test_nothing_in_common_finds_nothing():
    assert (
        INDEX.search("what is the xylophone", 3) == INDEX.search("", 3) == Index([]).search("tent", 3) == []
    )


@settings(max_examples=200, derandomize=True)
@given(st.text(st.characters()))
def test_any_text_is_a_query(text):
    assert Index([Chunk("a#1", "tent", text)]).search(f"{text} tent", 2) != []


def test_common_terms_still_count_among_many_pieces():
    colours, kinds = ("red", "blue", "green"), ("tent", "boot")
    pieces = [Chunk(f"c#{n}", f"{colours[n % 3]} {kinds[n % 2]}", f"series{n % 500}") for n in range(9000)]
    index = Index(pieces)
    assert {piece.title for piece in index.search("a green boot", 5)} == {"green boot"}
    assert {(piece.title, piece.text) for piece in index.search("blue, series7", 3)} == {
        ("blue boot", "series7")
    }


def test_goals_start_with_pieces_that_suit_them():
    goals = {
        "delivery": "Ask when a parcel arrives",
        "choose_tent": "Pick a tent",
        "refund": "Return an item",
    }
    for seed in range(5):
        chosen = chunks_by_goal(SHOP, goals, seed)
        for goal, word in (("delivery", "parcel"), ("choose_tent", "tent"), ("refund", "return")):
            first = SHOP[chosen[goal][0]]
            assert any(w in f"{first.title} {first.text}".lower() for w in (word, goal))
        assert sorted(index for indexes in chosen.values() for index in indexes) == list(range(len(SHOP)))
    assert chosen == chunks_by_goal(SHOP, dict(reversed(goals.items())), 4) != chunks_by_goal(SHOP, goals, 5)


def test_the_front_of_a_list_covers_all_files_and_all_parts():
    pieces = [
        Chunk(f"{name}#{n}", "x", "y") for name, size in (("big", 5000), ("small", 40)) for n in range(size)
    ]
    for indexes in chunks_by_goal(pieces, {"one": "", "two": ""}, 1).values():
        assert Counter(pieces[index].source for index in indexes[:30]).keys() == {"big", "small"}
        assert {index // 1000 for index in indexes[:30] if index < 5000} == set(range(5))


WORDS = st.lists(st.sampled_from(["tent", "boot", "stove", "refund"]), max_size=3).map(" ".join)


@settings(max_examples=100, derandomize=True)
@given(st.lists(WORDS, min_size=1, max_size=12), st.lists(WORDS, min_size=1, max_size=6), st.integers(0, 9))
def test_every_goal_gets_a_fitting_piece_and_every_piece_a_goal(texts, descriptions, seed):
    pieces = [Chunk(f"f{n % 3}#{n}", "", text) for n, text in enumerate(texts)]
    goals = {f"g{n}": text for n, text in enumerate(descriptions)}
    chosen = chunks_by_goal(pieces, goals, seed)
    assert set().union(*chosen.values()) == set(range(len(pieces)))
    for goal, indexes in chosen.items():
        fitting = [n for n, text in enumerate(texts) if set(text.split()) & set(goals[goal].split())]
        assert len(set(indexes)) == len(indexes) and indexes[0] in (fitting or range(len(pieces)))
