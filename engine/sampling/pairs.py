"""Pairs of cases that differ at one node and in their action. They locate the faults of a plain-text agent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from random import Random
from typing import Any

from sagebench.engine.procedure.routes import facts_along
from sagebench.engine.procedure.rules import Walk, walk
from sagebench.engine.procedure.space import Box, Space, intersect

TRIES = 4  # on each route through a node


@dataclass(frozen=True)
class PairedCase:
    pair: str
    place: int  # the index in the path at which the two routes split
    facts: Mapping[str, Any]
    route: Walk


def paired_cases(space: Space, routes: Sequence[Walk], random: Random) -> Iterator[PairedCase]:
    """One pair for every two branches of a node, if some facts let them end in different actions."""
    covered: set[tuple[str, frozenset[int]]] = set()
    for route in sorted(routes, key=lambda route: len(route.path)):
        for place, key in enumerate(route.steps):
            branches = len(space.scenario.steps[key].branches)
            for own, other in permutations(range(branches), 2):
                if (choice := (route.path[place], frozenset((own, other)))) in covered:
                    continue
                attempts = (_pair(space, route, place, own, other, random) for _ in range(TRIES))
                if pair := next(filter(None, attempts), None):
                    covered.add(choice)
                    yield from (
                        PairedCase(f"pair-{len(covered)}", place, facts, walk(space.scenario, facts))
                        for facts in pair
                    )


def _pair(
    space: Space, route: Walk, place: int, own: int, other: int, random: Random
) -> tuple[dict[str, Any], ...] | None:
    scenario, key = space.scenario, route.steps[place]
    step, conditions = scenario.steps[key], space.conditions[key]
    if (
        step.branches[own].to != (*route.steps, None)[place + 1]
        or not conditions[own]
        or not conditions[other]
    ):
        return None
    if (box := facts_along(space, route, random.choice(conditions[own]), random)) is None:
        return None
    other_box = random.choice(conditions[other])
    first = {
        name: space.draw(box, name, random) for name, fact in scenario.facts.items() if fact.type != "list"
    }
    second = dict(first)
    for name in other_box:
        if both := intersect({name: box.get(name, -1)}, {name: other_box[name]}):
            first[name] = second[name] = space.draw(both, name, random)
        else:
            first[name], second[name] = _nearest(space, name, box, other_box, random)
    a, b = walk(scenario, first), walk(scenario, second)
    same_way = (
        a == route and b.steps[: place + 1] == a.steps[: place + 1] and b.taken[place] is step.branches[other]
    )
    return (first, second) if same_way and b.action not in (None, a.action) else None


def _nearest(space: Space, name: str, one: Box, other: Box, random: Random) -> tuple[Any, Any]:
    """For a number, the two values on either side of the threshold."""
    sides = [[edge for cell in space.allowed(box, name) for edge in cell.edges] for box in (one, other)]
    if all(sides):
        return min(
            ((a, b) for a in sides[0] for b in sides[1]),
            key=lambda pair: abs(float(pair[0]) - float(pair[1])),
        )
    return space.draw(one, name, random), space.draw(other, name, random)
