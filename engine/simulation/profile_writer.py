"""The open attributes of profiles: written by a model, checked for contradictions, and written anew if need be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from sagebench.engine.models.questions import Question, Round
from sagebench.engine.models.structured import closed_object
from sagebench.engine.sampling.personas import Personas, PersonaSources, profile_key
from sagebench.engine.sampling.plan import Plan
from sagebench.engine.sampling.profiles import describe_profile
from sagebench.engine.sampling.sweep import Sweep
from sagebench.engine.simulation.customer_prompts import CustomerPrompts
from sagebench.engine.templates import Templates
from sagebench.engine.values import to_json

DRAFTS = 3
MAX_ATTRIBUTE_LENGTH = 600

_CHECK = closed_object(contradictions={"type": "array", "items": {"type": "string"}})


@dataclass
class _Draft:
    known: str  # all that the profile must agree with
    objections: tuple[str, ...] = ()


class ProfileWriting:
    """`script` is for a `QuestionQueue`. Afterwards, `written` has each profile that passed its check."""

    def __init__(
        self,
        plan: Plan,
        scenarios: Sequence[str],
        sweep: Sweep,
        sources: PersonaSources,
        templates: Templates,
        writer: str,
    ) -> None:
        self.written: dict[str, Mapping[str, str]] = {}
        self.unwritten: list[str] = []
        self._plan = plan
        self._scenarios = scenarios
        self._sweep = sweep
        self._sources = sources
        self._writer = writer
        self._templates = templates
        self._open: Mapping[str, str] = sources.profiles["open"]

    def script(self, answers: Mapping[str, Any]) -> Iterator[Round]:
        drafts = dict(self._drafts())
        schema = closed_object(**{name: {"type": "string"} for name in self._open})
        system = self._templates.render(
            "profile_writer", attributes=self._open, shape=to_json(dict.fromkeys(self._open, "..."))
        )
        checker = self._templates.render("profile_checker")
        for number in range(DRAFTS):
            writing = {
                key: self._question("writer", key, number, system, self._brief(d), schema)
                for key, d in drafts.items()
            }
            yield Round(len(writing), writing.values())
            texts = {
                key: {name: text[:MAX_ATTRIBUTE_LENGTH] for name, text in answers[question.key].items()}
                for key, question in writing.items()
                if answers.get(question.key)
            }
            checking = {
                key: self._question(
                    "checker",
                    key,
                    number,
                    checker,
                    f"{drafts[key].known}\n\nThe draft: {to_json(text)}",
                    _CHECK,
                )
                for key, text in texts.items()
            }
            yield Round(len(checking), checking.values())
            if any(each.key not in answers for each in (*writing.values(), *checking.values())):
                return  # an outage: the session ends incomplete, and the next goes on from here
            for key, question in checking.items():
                if (check := answers[question.key]) and check["contradictions"]:
                    drafts[key].objections = tuple(check["contradictions"])
                elif check:
                    self.written[key] = texts[key]
                    del drafts[key]
        self.unwritten = list(drafts)

    def _drafts(self) -> Iterator[tuple[str, _Draft]]:
        groundings = self._sweep.customers.grounding
        for name in self._scenarios:
            generator = self._plan.generators[name]
            personas, prompts = (
                Personas(generator, self._sweep, self._sources),
                CustomerPrompts(generator.scenario, self._templates, 1),
            )
            for target, number in self._plan.cases(name):
                case, case_id = (
                    generator.case(target, number),
                    generator.case_id(generator.script_name(target), number),
                )
                chunks = [personas.chunk(case, target, number)] * ("full" in groundings) + [None] * (
                    "no_knowledge" in groundings
                )
                for chunk in chunks:
                    known = self._templates.render(
                        "profile_facts",
                        about=generator.scenario.about,
                        persona=describe_profile(personas.drawn_profile(case_id)),
                        intent=case.story,
                        facts=prompts.briefs({**case.facts, **case.spare}),
                        piece=chunk and f"{chunk.title}\n{chunk.text}",
                    )
                    yield profile_key(case_id, chunk), _Draft(known)

    def _brief(self, draft: _Draft) -> str:
        again = (
            f"\n\nAn earlier draft had these contradictions: {to_json(draft.objections)}"
            if draft.objections
            else ""
        )
        return draft.known + again

    def _question(
        self, purpose: str, key: str, draft: int, system: str, text: str, schema: Mapping[str, Any]
    ) -> Question:
        digest = blake2b(f"{self._writer}\0{system}\0{text}".encode(), digest_size=8).hexdigest()
        warm = purpose == "writer"
        return Question(
            f"{purpose}/{key}/{draft}/{digest}",
            purpose,
            self._writer,
            system,
            text,
            schema,
            "user" if warm else "judge",
            none_if_unreadable=True,
        )
