"""The prompts of one scenario. Each method's arguments are all that its agent gets to see."""

import re
from functools import lru_cache

from sagebench.engine.agents import answers
from sagebench.engine.agents.roles import JudgedTurn
from sagebench.engine.agents.templates import Templates
from sagebench.engine.planning.cases import Case
from sagebench.engine.procedure import prose
from sagebench.engine.procedure.scenario import Fact, Scenario, Value, fold, spell
from sagebench.engine.store.records import Json, to_json

CACHED_PROMPTS = 256
_SENTENCE = re.compile(r"[^.:\n]{45,}")


class Prompts:
    def __init__(self, scenario: Scenario, templates: Templates, max_turns: int) -> None:
        self.scenario = scenario
        self.max_turns = max_turns
        self._templates = templates
        self._variables = prose.describe_facts(scenario.variables.values())
        self._procedure = {
            "about": scenario.about,
            "fields": prose.describe_facts(scenario.fields.values(), defaults=True),
            "variables": self._variables,
            "procedure": prose.describe_procedure(scenario),
            "actions": prose.describe_actions(scenario),
            "outputs": prose.describe_facts(scenario.outputs.values()),
            "start": scenario.start,
            "answer_shape": answers.service_shape(scenario),
        }
        self.service_schema = answers.service_schema(scenario)
        self.service = lru_cache(CACHED_PROMPTS)(self._service)
        self.user_cue = lru_cache(None)(self._user_cue)
        self._user_sentences: dict[str, list[str]] = {}

    def _service(self, record: Json) -> str:
        return self._templates.render("service", **self._procedure, record=record)

    def user(self, case: Case, intensity: str) -> str:
        fields, variables = self.scenario.fields, self.scenario.variables
        briefs = [(fields[name].tone, _brief(fields[name], value)) for name, value in case.facts.items()]
        known = [
            _brief(variables[name], value)
            for name, value in case.record.items()
            if variables[name].customer_knows
        ]
        return self._templates.render(
            "user",
            about=self.scenario.about,
            persona=case.persona,
            intent=case.intent.about,
            facts=[brief for tone, brief in briefs if not tone],
            tone=[brief for tone, brief in briefs if tone],
            record=known,
            intensity=intensity,
            max_turns=self.max_turns,
        )

    def user_instructions(self, intensity: str) -> list[str]:
        """The long sentences that a user's brief has whatever its case. No customer would write one."""
        if intensity not in self._user_sentences:
            blank = {"about": "", "persona": "", "intent": "", "facts": [], "tone": [], "record": []}
            brief = self._templates.render("user", **blank, intensity=intensity, max_turns=self.max_turns)
            self._user_sentences[intensity] = [sentence.strip("- ") for sentence in _SENTENCE.findall(brief)]
        return self._user_sentences[intensity]

    def _user_cue(self, first: bool, last: bool) -> str:
        return self._templates.render("user_cue", first=first, last=last)

    def judge(self, label: bool, grade: bool) -> str:
        return self._templates.render(
            "judge",
            about=self.scenario.about,
            fields=prose.describe_facts(self.scenario.fields.values()),
            variables=self._variables,
            label=label,
            grade=grade,
            answer_shape=answers.judge_shape(self.scenario, label, grade),
        )

    def judge_turn(self, turn: JudgedTurn, with_reply: bool) -> str:
        # As JSON strings, messages cannot forge a speaker or the fence.
        lines = [
            f"{'Agent' if i % 2 else 'Customer'}: {to_json(text)}" for i, text in enumerate(turn.conversation)
        ]
        reply = to_json(turn.reply) if with_reply else ""
        return self._templates.render(
            "judge_turn", record=to_json(turn.record), conversation="\n".join(lines), reply=reply
        )

    def judge_retry(self, problem: str) -> str:
        return self._templates.render("judge_retry", problem=problem)


def _brief(fact: Fact, value: Value) -> str:
    if written := fact.briefs.get("" if fact.numeric else fold(value)):
        return written.replace("{value}", spell(value))
    return prose.describe_value(fact, value)
