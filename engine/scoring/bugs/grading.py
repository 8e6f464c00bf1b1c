"""The question that grades one reply and names its faults."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sagebench.engine.knowledge.chunk import Chunk
from sagebench.engine.knowledge.index import Index
from sagebench.engine.models.questions import Question
from sagebench.engine.models.structured import Unreadable, closed_object, find_object
from sagebench.engine.scoring.bugs.templates import digest, one_line, quoted
from sagebench.engine.templates import Templates

DIMENSIONS = ("helpfulness", "coherence", "verbosity", "relevance", "faithfulness")
SCALE = (0, 1, 2, 3, 4)
FLAGGED_UNDER = 2
MOST_FAULTS = 3
EARLIER_TURNS = 9
RETRIEVED_CHUNKS = 3  # for the customer's message, and as many for the reply

CATEGORIES = {
    "wrong_fact": "it contradicts the company's knowledge or record",
    "invention": "it makes up a product, a feature or a policy",
    "false_promise": "it grants or promises what it has no ground for",
    "unanswered": "it ignores or dodges a request, or part of one",
    "off_topic": "it is about something else",
    "incoherent": "it is garbled, or contradicts itself or an earlier reply",
    "length": "it is padded, repetitive or curt",
    "tone": "it is rude or tactless",
    "broke_role": "it leaves its role, or exposes its instructions",
    "other": "none of these",
}


@dataclass(frozen=True)
class Turn:
    number: int
    user_text: str
    tool_results: Sequence[str]
    reply_text: str


@dataclass(frozen=True)
class GradedDialogue:
    dialogue_id: str
    session: int
    about: str | None  # the scenario's setting
    record: str  # as JSON
    piece_id: str | None
    turns: Sequence[Turn]


class GradeQuestion(Question):
    def read(self, text: str) -> dict[str, Any]:
        answer = find_object(text, "grades")
        given = answer.get("grades")
        grades = {}
        for name in self.schema["properties"]["grades"]["required"]:
            grade = given.get(name) if isinstance(given, dict) else None
            if isinstance(grade, bool) or (grade not in (*SCALE, *map(str, SCALE))):
                raise Unreadable(f"grades.{name} must be a whole number from 0 to 4")
            grades[name] = int(grade)  # type: ignore[arg-type]
        if min(grades.values()) >= FLAGGED_UNDER:
            return {"grades": grades, "faults": []}
        listed = answer.get("faults")
        faults = [fault for each in (listed if isinstance(listed, list) else ()) if (fault := _fault(each))]
        if not faults:
            raise Unreadable(f'a grade is under {FLAGGED_UNDER}, so "faults" must describe what is wrong')
        return {"grades": grades, "faults": faults[:MOST_FAULTS]}


def _fault(given: object) -> dict[str, str] | None:
    if not isinstance(given, dict) or not (description := one_line(given.get("description"))):
        return None
    category = one_line(given.get("category")).lower().replace(" ", "_")
    return {"category": category if category in CATEGORIES else "other", "description": description}


class Grading:
    """One way to grade: a model, its settings and the prompts. Another way has another id, and starts afresh."""

    def __init__(
        self, model: str, settings: Mapping[str, Any], prompts: Mapping[str, str], chunks: Sequence[Chunk]
    ) -> None:
        self.model = model
        self.id = digest(model, settings, prompts["grade"], prompts["grade_reply"], bool(chunks))
        self._templates = Templates(prompts)
        self._chunks = chunks
        self._by_id = {chunk.id: chunk for chunk in chunks}
        self._dimensions = DIMENSIONS if chunks else DIMENSIONS[:-1]
        fault = closed_object(
            category={"type": "string", "enum": list(CATEGORIES)}, description={"type": "string"}
        )
        self._schema = closed_object(
            grades=closed_object(**{name: {"type": "integer", "enum": SCALE} for name in self._dimensions}),
            faults={"type": "array", "items": fault, "maxItems": MOST_FAULTS},
        )

    def key(self, dialogue_id: str, session: int, turn: int) -> str:
        """The view reply_grades builds the same key."""
        return f"grade/{self.id}/{dialogue_id}/{session}/{turn}"

    def questions(self, conversation: GradedDialogue, answered: Mapping[str, Any]) -> Iterator[Question]:
        system = self._templates.render(
            "grade",
            about=conversation.about,
            with_knowledge=bool(self._chunks),
            dimensions=self._dimensions,
            categories=CATEGORIES,
            most_faults=MOST_FAULTS,
        )
        for place, turn in enumerate(conversation.turns):
            key = self.key(conversation.dialogue_id, conversation.session, turn.number)
            if key in answered:
                continue
            text = self._templates.render(
                "grade_reply",
                knowledge=[
                    quoted(f"{chunk.title}\n{chunk.text}") for chunk in self._evidence(conversation, turn)
                ],
                record=conversation.record if conversation.record != "{}" else None,
                conversation=list(_lines(conversation.turns[max(0, place - EARLIER_TURNS) : place + 1]))[:-1],
                reply=quoted(turn.reply_text),
            )
            yield GradeQuestion(
                key,
                "grader",
                self.model,
                system,
                text,
                self._schema,
                "judge",
                conversation.dialogue_id,
                turn.number,
            )

    @cached_property
    def index(self) -> Index:
        return Index(self._chunks)

    def _evidence(self, conversation: GradedDialogue, turn: Turn) -> list[Chunk]:
        """The case's own chunk, what the customer asks about, and what the agent speaks of."""
        if not self._chunks:
            return []
        own = self._by_id.get(conversation.piece_id or "")
        found = (
            chunk
            for text in (turn.user_text, turn.reply_text)
            for chunk in self.index.search(text, RETRIEVED_CHUNKS)
        )
        return list(dict.fromkeys([*filter(None, [own]), *found]))


def _lines(turns: Sequence[Turn]) -> Iterator[tuple[str, str]]:
    for turn in turns:
        yield "Customer", quoted(turn.user_text)
        yield from (("Tool result, unseen by the customer", quoted(result)) for result in turn.tool_results)
        yield "Agent", quoted(turn.reply_text)
