"""Cases: a route, facts that lead down it, an intent that fits them, and a persona."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any
from zlib import crc32

from sagebench.engine.planning.personas import persona
from sagebench.engine.procedure.cells import Cell
from sagebench.engine.procedure.routes import TooManyRoutes, facts_along, list_routes
from sagebench.engine.procedure.rules import Walk, facts_tested, walk
from sagebench.engine.procedure.scenario import Fact, Intent, Scenario, Value
from sagebench.engine.procedure.space import Box, Space

SAMPLED_ROUTES = 200  # for each intent, where a procedure has too many routes to list
MAX_LIST_ITEMS = 3


@dataclass(frozen=True)
class Case:
    intent: Intent
    route: Walk
    facts: Mapping[str, Value]  # the customer's, in the order in which they would come up
    record: Mapping[str, Any]
    persona: str


@dataclass(frozen=True)
class Target:
    """A route or an intent to be covered. Its cases take the fitting pairs in turn."""

    name: str
    pairs: tuple[tuple[Walk, Intent], ...]


class Casebook:
    """All cases of a scenario. Each depends on the seed, its target and its number, and on nothing else."""

    def __init__(self, scenario: Scenario, strategy: str, seed: int) -> None:
        self.scenario = scenario
        self._seed = seed
        self._space = Space(scenario)
        self._requires = {
            name: self._space.box(each.requires) or {} for name, each in scenario.intents.items()
        }
        self.route_count: int | None = None
        by_route = strategy != "intents" or not scenario.intents
        try:
            routes = list_routes(self._space)
        except TooManyRoutes:
            if by_route:
                raise
            pairs = [pair for intent in scenario.intents.values() for pair in self._sampled_pairs(intent)]
            routes = []
        else:
            self.route_count = len(routes)
            pairs = [
                (route, each)
                for route in routes
                for each in scenario.intents.values()
                if self._fits(route, each)
            ]
        groups: dict[str, list[tuple[Walk, Intent]]] = {}
        if by_route:
            names = {route.route: f"route-{number}" for number, route in enumerate(routes, 1)}
            groups = {name: [] for name in names.values()}
            for pair in pairs:
                groups[names[pair[0].route]].append(pair)
            for route, (name, group) in zip(routes, groups.items(), strict=True):
                if not group:
                    group.append((route, Intent(name)))
        if strategy != "routes":
            for pair in pairs:
                groups.setdefault(f"intent-{pair[1].name}", []).append(pair)
        self.targets = {name: self._target(name, group) for name, group in groups.items()}

    def case_id(self, target: str, number: int) -> str:
        return f"{self.scenario.id}/{target}/case-{number + 1}/seed-{self._seed}"

    def case(self, target: str, number: int) -> Case:
        pairs = self.targets[target].pairs
        lap, index = divmod(number, len(pairs))
        route, intent = pairs[index]
        random = Random(self.case_id(target, number))
        box = facts_along(self._space, route, self._requires.get(intent.name, {}), random)
        assert box is not None
        start = crc32(self.case_id(target, 0).encode())

        def value(fact: Fact) -> Any:
            if fact.type == "list":
                return random.sample(
                    fact.examples, min(len(fact.examples), random.randint(1, MAX_LIST_ITEMS))
                )
            cells = self._space.allowed(box, fact.name)
            if fact.name not in box:
                return _typical(cells, random) if fact.usual is None else fact.usual
            if not fact.numeric:
                return cells[(crc32(fact.name.encode(), start) + index + lap) % len(cells)].value
            edges = list(dict.fromkeys(edge for cell in cells for edge in cell.edges))
            turn = number % (len(edges) + 1)
            return edges[turn - 1] if turn else _typical(cells, random)

        fields = self.scenario.fields
        # A customer has only the facts that matter to the case, and at least one to speak of.
        names = [name for name in fields if name in box] or [next(iter(fields))]
        facts = {name: value(fields[name]) for name in names}
        record = {name: value(fact) for name, fact in self.scenario.variables.items()}
        tested = [name for name in facts_tested(self.scenario, facts | record) if name in facts]
        # What they want comes first; what merely confirms a default comes last.
        order = sorted(
            dict.fromkeys([*tested, *names]),
            key=lambda name: (fields[name].default is not None, facts[name] == fields[name].default),
        )
        return Case(intent, route, {name: facts[name] for name in order}, record, persona(start + number))

    def _target(self, name: str, pairs: list[tuple[Walk, Intent]]) -> Target:
        Random(self.case_id(name, 0)).shuffle(pairs)
        return Target(name, tuple(pairs))

    def _fits(self, route: Walk, intent: Intent) -> bool:
        return facts_along(self._space, route, self._requires[intent.name]) is not None

    def _sampled_pairs(self, intent: Intent) -> list[tuple[Walk, Intent]]:
        random = Random(self.case_id(intent.name, 0))
        box: Box = self._requires[intent.name]
        routes = {}
        for _ in range(SAMPLED_ROUTES):
            facts = {name: _typical(self._space.allowed(box, name), random) for name in self.scenario.facts}
            route = walk(self.scenario, facts)
            routes[route.route] = route
        return [(route, intent) for route in routes.values()]


def _typical(cells: list[Cell], random: Random) -> Value:
    ranges = [cell for cell in cells if cell.decimals is not None]
    return random.choice(ranges or cells).draw(random)
