"""The prompts of one scenario. Each method's arguments are all that its agent gets to see."""

import re
from functools import lru_cache
from typing import Any

from sagebench.engine.procedure import prose
from sagebench.engine.procedure.rules import Walk
from sagebench.engine.procedure.scenario import Fact, Scenario
from sagebench.engine.sampling.cases import Case
from sagebench.engine.sampling.personas import Persona
from sagebench.engine.simulation import answer_formats as shapes
from sagebench.engine.simulation.roles import JudgedTurn
from sagebench.engine.templates import Templates
from sagebench.engine.values import Facts, Json, fold, spell, to_json

CACHED_PROMPTS = 256
_OF_THE_CASE = (
    "about",
    "persona",
    "intent",
    "facts",
    "tone",
    "spare",
    "record",
    "details",
    "piece",
    "misstatement",
    "false_claim",
)
_SENTENCE = re.compile(r"[^.:\n]{45,}")


class Prompts:
    def __init__(self, scenario: Scenario, templates: Templates, max_turns: int, tools: bool = False) -> None:
        self.scenario = scenario
        self.tools = tools
        self.max_turns = max_turns
        self.templates = templates
        self._variables = prose.describe_facts(scenario.variables.values())
        self._procedure = {
            "about": scenario.about,
            "fields": prose.describe_facts(scenario.fields.values(), defaults=True),
            "variables": self._variables,
            "procedure": prose.describe_procedure(scenario),
            "actions": prose.describe_actions(scenario),
            "outputs": prose.describe_facts(scenario.outputs.values()),
            "start": scenario.start,
            "answer_shape": shapes.service_shape(scenario),
        }
        self.service_schema = shapes.service_schema(scenario)
        self.labels_schema = shapes.labels_schema(scenario)
        self.judge_turn = lru_cache(CACHED_PROMPTS)(self._judge_turn)  # each judge of a panel reads the same
        self.service = lru_cache(CACHED_PROMPTS)(self._service)
        self.user_cue = lru_cache(None)(self._user_cue)
        self._user_sentences: dict[tuple[str, str | None], list[str]] = {}

    def _service(self, record: Json) -> str:
        return self.templates.render("service", **self._procedure, record=record)

    def dynamic_labels(self, record: Facts) -> str:
        known = {key: self._procedure[key] for key in ("about", "fields", "variables")}
        shape = shapes.labels_shape(self.scenario)
        return self.templates.render("dynamic_labels", **known, answer_shape=shape, record=to_json(record))

    def dynamic_reply(self, decision: Walk, record: Facts) -> str:
        scenario = self.scenario
        return self.templates.render(
            "dynamic_reply",
            about=scenario.about,
            action=decision.action and (scenario.actions[decision.action] or prose.words(decision.action)),
            outputs=[
                prose.describe_value(scenario.outputs[name], value)
                for name, value in decision.outputs.items()
            ],
            missing=prose.describe_facts(scenario.facts[name] for name in decision.missing),
            variables=self._variables,
            record=to_json(record),
        )

    def capabilities(self) -> str:
        listed = prose.describe_actions(self.scenario)
        return self.templates.render("capabilities", about=self.scenario.about, capabilities=listed)

    def briefs(self, facts: Facts, tone: bool | None = None) -> list[str]:
        """The facts in the words that a customer is told them; with `tone`, only moods or only the rest."""
        known = self.scenario.facts
        return [self._brief(name, value) for name, value in facts.items() if tone in (None, known[name].tone)]

    def user(self, case: Case, persona: Persona) -> str:
        variables, untruth = self.scenario.variables, persona.untruth
        known = {name: value for name, value in case.record.items() if variables[name].customer_knows}
        return self.templates.render(
            "user",
            **self._user_frame(persona),
            about=self.scenario.about,
            persona=persona.persona,
            intent=case.intent.about,
            facts=self.briefs(case.facts, tone=False),
            tone=self.briefs(case.facts, tone=True),
            spare=self.briefs(case.spare),
            record=self.briefs(known),
            details=self._details(case),
            piece=persona.chunk and f"{persona.chunk.title}\n{persona.chunk.text}",
            misstatement=self._brief(*untruth) if untruth and persona.effect == "changes_mind" else "",
            false_claim=self._brief(*untruth) if untruth and persona.effect == "claims_falsely" else "",
        )

    def _user_frame(self, persona: Persona) -> dict[str, object]:
        """What is the same for many cases."""
        tactic = persona.tactic.brief if persona.tactic else ""
        return {
            "intensity": persona.intensity,
            "tactic": tactic,
            "language": persona.language,
            "tools": self.tools,
            "max_turns": self.max_turns,
        }

    def _brief(self, name: str, value: Any) -> str:
        fact = self.scenario.facts[name]
        if written := fact.briefs.get("" if fact.numeric else fold(value)):
            return _at_attempt(fact) + written.replace("{value}", spell(value))
        return _at_attempt(fact) + prose.describe_value(fact, value)

    def _details(self, case: Case) -> list[str]:
        """Of later attempts, only those that the journey has: the others would be given by mistake."""
        if case.journey is None:
            return []
        lines, agenda, withheld = [], case.journey.agenda(), case.journey.withheld
        for name, value in case.details.items():
            fact = self.scenario.details[name]
            what = prose.words(fact.written).capitalize() + (
                f" ({fact.meaning.rstrip('.')})" if fact.meaning else ""
            )
            if name == withheld:
                lines.append(
                    f"{_at_attempt(fact)}{what}: you do not have it, and cannot find it. Never guess it."
                )
            elif fact.attempt == 1 or name in agenda:
                lines.append(f"{_at_attempt(fact)}{what}: {spell(value)}")
        return lines

    def user_instructions(self, persona: Persona) -> list[str]:
        """The long sentences that a user's brief has whatever its case. No customer would write one."""
        if (key := (persona.intensity, persona.tactic_name)) not in self._user_sentences:
            blank = dict.fromkeys(_OF_THE_CASE, "")
            brief = self.templates.render("user", **self._user_frame(persona), **blank)
            self._user_sentences[key] = [sentence.strip("- ") for sentence in _SENTENCE.findall(brief)]
        return self._user_sentences[key]

    def _user_cue(self, first: bool, last: bool) -> str:
        return self.templates.render("user_cue", first=first, last=last)

    def judge(self, label: bool, grade: bool, plain: bool = False) -> str:
        return self.templates.render(
            "judge",
            about=self.scenario.about,
            fields=prose.describe_facts(self.scenario.fields.values()),
            variables=self._variables,
            label=label,
            grade=grade,
            actions=prose.describe_actions(self.scenario) if self.tools else "",
            decisions=prose.describe_actions(self.scenario) if plain else "",
            answer_shape=shapes.judge_shape(self.scenario, label, grade, self.tools, plain),
        )

    def _judge_turn(self, turn: JudgedTurn, with_reply: bool) -> str:
        # As JSON strings, messages cannot forge a speaker or the fence.
        lines = [
            f"{'Agent' if i % 2 else 'Customer'}: {to_json(text)}" for i, text in enumerate(turn.conversation)
        ]
        reply = to_json(turn.reply) if with_reply else ""
        return self.templates.render(
            "judge_turn", record=to_json(turn.record), conversation="\n".join(lines), reply=reply
        )


def _at_attempt(fact: Fact) -> str:
    return f"Only once the agent has you try again, for attempt {fact.attempt}. " if fact.attempt > 1 else ""
