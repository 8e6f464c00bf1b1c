"""A few seeded routes that take every edge between them, for procedures with too many routes to run."""

from collections.abc import Iterator
from random import Random

from sagebench.engine.procedure.reach import Reach
from sagebench.engine.procedure.rules import Walk, walk
from sagebench.engine.procedure.scenario import Branch
from sagebench.engine.procedure.space import Box, Space

TRIES = 5  # random walks per uncovered edge; the one that covers the most new edges is kept

Edge = tuple[str, str | None, str | None, bool]  # node, next node, action, whether attempts were used up


def random_walk(space: Space, within: Box, random: Random) -> Walk:
    facts = {name: space.draw(within, name, random) for name in space.scenario.facts}
    return walk(space.scenario, facts)


def covering_walks(space: Space, random: Random) -> list[Walk]:
    reach, covered = Reach(space), set[Edge]()
    # Late edges first: the way to them covers the early ones.
    ways = [
        (key, branch, conditions)
        for key, step in reversed(list(space.scenario.steps.items()))
        for branch, conditions in zip(step.branches, space.conditions[key], strict=True)
    ]
    routes = []
    for key, branch, conditions in ways:
        if _edge(space, key, branch) in covered:
            continue
        boxes = (reach.facts_reaching(key, condition) for condition in conditions)
        if (box := next((each for each in boxes if each is not None), None)) is not None:
            tried = [random_walk(space, box, random) for _ in range(TRIES)]
            routes.append(max(tried, key=lambda route: len(set(edges_of(space, route)) - covered)))
            covered.update(edges_of(space, routes[-1]))
    return list({route.route: route for route in routes}.values())


def edges_of(space: Space, route: Walk) -> Iterator[Edge]:
    return (_edge(space, key, branch) for key, branch in zip(route.steps, route.taken, strict=True))


def _edge(space: Space, key: str, branch: Branch) -> Edge:
    steps = space.scenario.steps
    return steps[key].name, branch.to and steps[branch.to].name, branch.action, branch.gives_up is not None
