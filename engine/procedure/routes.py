"""Lists a procedure's routes, and finds facts that lead down each."""

from collections.abc import Iterator, Mapping
from random import Random

from sagebench.engine.errors import InputError
from sagebench.engine.procedure.rules import Walk
from sagebench.engine.procedure.space import MAX_BOXES, Box, Space, box_key, intersect
from sagebench.engine.values import Value

MAX_ROUTES = 10_000

_Outputs = tuple[tuple[str, Value], ...]
# The outputs and boxes with which one path can be reached. A box keeps only the facts that later nodes test.
_Arrivals = dict[tuple[_Outputs, frozenset[tuple[str, int]]], Box]


class TooManyRoutes(InputError):
    pass


def list_routes(space: Space) -> list[Walk]:
    """Every distinct path, action and outputs, in the order of the file's branches."""
    routes: list[Walk] = []
    for route in _routes(space):
        routes.append(route)
        if len(routes) > MAX_ROUTES:
            raise TooManyRoutes(
                f"{space.scenario.id} has more than the limit of {MAX_ROUTES:,} routes. "
                "Split the procedure, or sample with 'strategy: walks' or 'strategy: intents'."
            )
    return routes


def _routes(space: Space) -> Iterator[Walk]:
    start: _Arrivals = {((), frozenset()): {}}
    stack: list[Walk | tuple[tuple[str, ...], _Arrivals]] = [((space.scenario.start,), start)]
    while stack:
        entry = stack.pop()
        if isinstance(entry, Walk):
            yield entry
            continue
        path, arrivals = entry
        steps: list[Walk | tuple[tuple[str, ...], _Arrivals]] = []
        onward: dict[str, _Arrivals] = {}
        for branch, conditions in zip(
            space.scenario.steps[path[-1]].branches, space.conditions[path[-1]], strict=True
        ):
            for (earlier, _), box in arrivals.items():
                outputs = (
                    tuple(sorted({**dict(earlier), **branch.outputs}.items())) if branch.outputs else earlier
                )
                for condition in conditions:
                    if (narrowed := intersect(box, condition)) is None:
                        continue
                    if branch.to is None:
                        names = tuple(space.scenario.steps[key].name for key in path)
                        if (route := Walk(names, branch.action, dict(outputs), steps=path)) not in steps:
                            steps.append(route)
                        continue
                    if branch.to not in onward:
                        steps.append(((*path, branch.to), onward.setdefault(branch.to, {})))
                    key = box_key(narrowed, space.tested_from[branch.to] & narrowed.keys())
                    onward[branch.to][outputs, key] = dict(key)
        for name, next_arrivals in onward.items():
            _merge(next_arrivals, space.scenario.steps[path[-1]].tested)
            if len(next_arrivals) > MAX_BOXES:
                raise TooManyRoutes(
                    f"{space.scenario.id} has too many ways to reach {space.scenario.steps[name].name}. "
                    "Split the procedure."
                )
        stack.extend(reversed(steps))


def _merge(arrivals: _Arrivals, names: tuple[str, ...]) -> None:
    """Joins boxes that differ in one fact only, so that branches with one target do not multiply them."""
    for name in names if len(arrivals) > 1 else ():
        masks: dict[tuple[_Outputs, frozenset[tuple[str, int]]], int] = {}
        for (outputs, _), box in arrivals.items():
            rest = outputs, box_key(box, box.keys() - {name})
            masks[rest] = masks.get(rest, 0) | box.get(name, -1)
        arrivals.clear()
        for (outputs, others), mask in masks.items():
            key = others if mask == -1 else others | {(name, mask)}
            arrivals[outputs, key] = dict(key)


def facts_along(space: Space, route: Walk, within: Box, random: Random | None = None) -> Box | None:
    """A part of `within` whose facts all take the route, picked at random where there is a choice."""
    path, last = route.steps, len(route.steps) - 1
    stack: list[tuple[int, Box, Mapping[str, Value]]] = [(0, within, {})]
    tried = set()
    while stack:
        index, box, outputs = stack.pop()
        if index > last:
            return box
        name = path[index]
        state = index, box_key(box, space.tested_from[name] & box.keys()), frozenset(outputs.items())
        if state in tried:
            continue
        tried.add(state)
        choices = []
        for branch, conditions in zip(
            space.scenario.steps[name].branches, space.conditions[name], strict=True
        ):
            after = {**outputs, **branch.outputs}
            if index < last and branch.to != path[index + 1]:
                continue
            if index == last and (branch.action != route.action or after != route.outputs):
                continue
            narrowed = (intersect(box, condition) for condition in conditions)
            choices += [(index + 1, part, after) for part in narrowed if part is not None]
        if random:
            random.shuffle(choices)
        choices.sort(key=lambda choice: not _plausible(space, choice[1], name))
        stack += reversed(choices)
    return None


def _plausible(space: Space, box: Box, node: str) -> bool:
    return all(space.allowed(box, name)[0].plausible for name in space.scenario.steps[node].tested)
