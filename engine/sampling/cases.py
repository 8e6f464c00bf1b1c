"""Cases: a route, facts that lead down it, and an intent that fits them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from string import ascii_uppercase, digits
from typing import Any
from zlib import crc32

from sagebench.engine.procedure.expected_calls import Kind, call_sequence
from sagebench.engine.procedure.journey import Journey
from sagebench.engine.procedure.routes import facts_along
from sagebench.engine.procedure.rules import Walk, facts_tested
from sagebench.engine.procedure.scenario import Fact, Intent, Scenario
from sagebench.engine.procedure.space import Box, Space
from sagebench.engine.procedure.toolbox import Toolbox
from sagebench.engine.sampling.pairs import PairedCase
from sagebench.engine.sampling.targets import Targets
from sagebench.engine.values import Value

MAX_LIST_ITEMS = 3
DRAWS = 20  # for a value that differs from those of earlier attempts


@dataclass(frozen=True)
class Case:
    intent: Intent
    route: Walk
    facts: Mapping[str, Value]  # the customer's, in the order in which they would come up
    record: Mapping[str, Any]
    details: Mapping[str, Value] = field(default_factory=dict)
    journey: Journey | None = None  # in tools mode
    # Fields that the route does not test. An agent that has gone another way may ask for them.
    spare: Mapping[str, Value] = field(default_factory=dict)


class CaseGenerator:
    """All cases of a scenario. Each depends on the seed, its target and its number, and on nothing else."""

    def __init__(
        self, scenario: Scenario, strategy: str, seed: int, kinds: Sequence[Kind] = (), pairs: bool = False
    ) -> None:
        """`kinds` are those of tools mode; without any, the cases are for report mode."""
        self.scenario = scenario
        self.toolbox = Toolbox(scenario.public()) if kinds else None
        self._seed = seed
        self._space = Space(scenario)
        self._found = Targets(self._space, strategy, lambda name: Random(self.case_id(name, 0)))
        self.route_count = self._found.route_count
        self.targets = self._found.of_kinds(self.toolbox, kinds) | (self._found.paired() if pairs else {})

    def case_id(self, target: str, number: int) -> str:
        return f"{self.scenario.id}/{target}/case-{number + 1}/seed-{self._seed}"

    def script_name(self, target: str) -> str:
        """Targets with the same name here get the same customer: its profile, tactic and scripted words."""
        twin = self.targets[target].twin
        return twin.pair if twin else target

    def values_of(self, fact: str) -> list[Value]:
        """One from each stretch of values that the procedure tells apart."""
        return [cell.value for cell in self._space.allowed({}, fact)]

    def case(self, name: str, number: int) -> Case:
        scenario, target = self.scenario, self.targets[name]
        if target.twin:
            return self._twin_case(target.twin, target.pairs[0][1], number)
        lap, index = divmod(number, len(target.pairs))
        route, intent = target.pairs[index]
        random = Random(self.case_id(name, number))
        # Other facts down the same route might not need the lookup that is to fail.
        fixed = target.setback is not None and not target.setback.call[0]
        box = facts_along(self._space, route, self._found.requires(intent), None if fixed else random)
        assert box is not None
        start = crc32(self.case_id(name, 0).encode())

        def value(fact: Fact) -> Any:
            if fact.name not in box:
                return self._free_value(fact, box, random)
            cells = self._space.allowed(box, fact.name)
            if not fact.numeric:
                return cells[(crc32(fact.name.encode(), start) + index + lap) % len(cells)].value
            edges = list(dict.fromkeys(edge for cell in cells for edge in cell.edges))
            turn = number % (len(edges) + 1)
            return edges[turn - 1] if turn else self._space.draw(box, fact.name, random)

        fields = scenario.fields
        # A customer has only the facts that matter to the case, and at least one to speak of.
        facts = {
            name: value(fields[name])
            for name in [name for name in fields if name in box] or [next(iter(fields))]
        }
        record = {name: value(fact) for name, fact in scenario.variables.items()}
        tested = [name for name in facts_tested(scenario, facts | record) if name in facts]
        details, journey = {}, None
        if self.toolbox:
            details = self._details(random)
            for due in call_sequence(self.toolbox, facts | record).calls():
                facts |= {
                    name: value(fields[name])
                    for name in due.sources.values()
                    if name in fields.keys() - facts
                }
            journey = Journey(self.toolbox, facts | record | details, target.setback)
        # What they want comes first; what merely confirms a default comes last.
        order = sorted(
            dict.fromkeys([*tested, *facts]),
            key=lambda name: (fields[name].default is not None, facts[name] == fields[name].default),
        )
        ordered = {name: facts[name] for name in order}
        spare = {
            fact.name: self._space.draw(box, fact.name, random) if fact.default is None else fact.default
            for fact in (() if journey else self._beside(facts))
        }
        return Case(intent, route, ordered, record, details, journey, spare)

    def _twin_case(self, twin: PairedCase, intent: Intent, number: int) -> Case:
        scenario, random = self.scenario, Random(self.case_id(twin.pair, number))
        tested = facts_tested(scenario, twin.facts)
        names = [name for name in tested if name in scenario.fields] or [next(iter(scenario.fields))]
        record = {name: self._free_value(fact, {}, random) for name, fact in scenario.variables.items()}
        record |= {
            name: twin.facts[name]
            for name in record
            if any(name in step.tested for step in scenario.steps.values())
        }
        facts = {name: twin.facts[name] for name in names}
        spare = {fact.name: twin.facts[fact.name] for fact in self._beside(facts)}
        return Case(intent, twin.route, facts, record, spare=spare)

    def _beside(self, facts: Mapping[str, Value]) -> list[Fact]:
        fields = self.scenario.fields.values()
        return [fact for fact in fields if fact.name not in facts and not fact.tone and fact.attempt == 1]

    def _free_value(self, fact: Fact, box: Box, random: Random) -> Any:
        if fact.type == "list":
            return random.sample(fact.examples, min(len(fact.examples), random.randint(1, MAX_LIST_ITEMS)))
        if fact.usual is not None:
            return fact.usual
        if fact.pattern:
            choices = [{"#": digits, "?": ascii_uppercase}.get(sign, sign) for sign in fact.pattern]
            if fact.pattern[0] == "#":  # an agent that passes it as a number would lose a leading zero
                choices[0] = digits[1:]
            return "".join(map(random.choice, choices))
        return self._space.draw(box, fact.name, random)

    def _details(self, random: Random) -> dict[str, Value]:
        details: dict[str, Value] = {}
        for name, fact in self.scenario.details.items():
            for _ in range(DRAWS):
                if (value := self._free_value(fact, {}, random)) not in details.values():
                    break
            details[name] = value
        return details
