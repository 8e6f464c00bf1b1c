"""Merging descriptions of faults into distinct bugs, in rounds of questions that each fit a prompt."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

from sagebench.engine.knowledge.terms import terms
from sagebench.engine.models.questions import Question, Round
from sagebench.engine.models.structured import Unreadable, closed_object, find_object
from sagebench.engine.scoring.bugs.grading import Grading
from sagebench.engine.scoring.bugs.templates import digest, one_line, quoted
from sagebench.engine.templates import Templates

BATCH = 60
MAX_ROUNDS = 20
FRUITLESS_ROUNDS = 3  # merging ends after this many rounds in a row that merge nothing

_NUMBERS = {"type": "array", "items": {"type": "integer"}, "maxItems": BATCH}
_SCHEMA = closed_object(
    bugs={
        "type": "array",
        "items": closed_object(description={"type": "string"}, reports=_NUMBERS),
        "maxItems": BATCH,
    }
)


@dataclass(frozen=True)
class Bug:
    title: str
    category: str
    descriptions: Counter[str]  # as the grader wrote them, and how often


@dataclass(frozen=True, eq=False)
class MergeQuestion(Question):
    reports: int = 0

    def read(self, text: str) -> dict[str, Any]:
        listed = find_object(text, "bugs").get("bugs")
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise Unreadable('"bugs" must be a list of objects')
        free = {str(number) for number in range(1, self.reports + 1)}
        bugs = []
        for each in listed:
            numbers, description = each.get("reports"), one_line(each.get("description"))
            if not isinstance(numbers, list) or not description:
                raise Unreadable('each bug needs a "description" and a list of "reports"')
            for number in map(str, numbers):
                if number not in free:
                    raise Unreadable(f"report {number[:20]} does not exist, or is listed twice")
                free.remove(number)
            if len(numbers) > 1:
                bugs.append({"description": description, "reports": list(map(int, numbers))})
        return {"bugs": bugs}


class Merging:
    """`bugs` holds every description exactly once at any time, so a failed question only leaves some apart."""

    def __init__(
        self, grading: Grading, prompts: Mapping[str, str], faults: Iterable[Mapping[str, str]]
    ) -> None:
        self._grading = grading
        self._system = Templates(prompts).render("merge")
        counts = Counter((fault["description"], fault["category"]) for fault in faults)
        self.bugs = _same_titles_joined(
            Bug(description, category, Counter({description: count}))
            for (description, category), count in sorted(counts.items())
        )
        self.finished = False

    def rounds(self, answers: Mapping[str, Any]) -> Iterator[Round]:
        fruitless = 0
        for number in range(MAX_ROUNDS):
            if len(self.bugs) < 2:
                break
            before, batches = len(self.bugs), _batches(self.bugs, number)
            questions = list(map(self._question, batches))
            yield Round(len(questions), questions)
            given = [answers.get(question.key) for question in questions]
            self.bugs = _same_titles_joined(
                bug for batch, answer in zip(batches, given, strict=True) for bug in _merged(batch, answer)
            )
            if None in given:
                return  # later rounds would be paid for twice, since their batches depend on this one
            fruitless = fruitless + 1 if len(self.bugs) == before else 0
            if len(batches) == 1 or fruitless == FRUITLESS_ROUNDS:
                break
        self.finished = True

    def _question(self, batch: Sequence[Bug]) -> Question:
        text = "\n".join(
            f"{number}. ({bug.category}) {quoted(bug.title)}" for number, bug in enumerate(batch, 1)
        )
        key = f"merge/{digest(self._grading.id, self._system, text)}"
        return MergeQuestion(
            key, "merger", self._grading.model, self._system, text, _SCHEMA, reports=len(batch)
        )


def _batches(bugs: Sequence[Bug], number: int) -> list[Sequence[Bug]]:
    """Titles that share words tend to share a batch. Each round orders the words anew, for other batches."""
    words = {bug.title: set(terms(bug.title)) for bug in bugs}
    holders = Counter(word for own in words.values() for word in own)
    rank = {word: crc32(digest(number, word).encode()) for word, count in holders.items() if count > 1}

    def place(bug: Bug) -> tuple[str, list[int], str]:
        shared = sorted(rank[word] for word in words[bug.title] if word in rank)
        return "" if number % 2 else bug.category, shared, digest(number, bug.title)

    ordered, count = sorted(bugs, key=place), -(-len(bugs) // BATCH)
    return [ordered[len(bugs) * part // count : len(bugs) * (part + 1) // count] for part in range(count)]


def _merged(batch: Sequence[Bug], answer: Mapping[str, Any] | None) -> Iterator[Bug]:
    alone = dict(enumerate(batch, 1))
    for group in answer["bugs"] if answer else ():
        yield _joined(group["description"], [alone.pop(number) for number in group["reports"]])
    yield from alone.values()


def _same_titles_joined(bugs: Iterable[Bug]) -> list[Bug]:
    by_title: dict[str, list[Bug]] = {}
    for bug in bugs:
        by_title.setdefault(bug.title.casefold().rstrip("."), []).append(bug)
    return [same[0] if len(same) == 1 else _joined(same[0].title, same) for same in by_title.values()]


def _joined(title: str, bugs: Sequence[Bug]) -> Bug:
    descriptions: Counter[str] = Counter()
    for bug in bugs:
        descriptions.update(bug.descriptions)
    return Bug(title, max(bugs, key=lambda bug: bug.descriptions.total()).category, descriptions)
