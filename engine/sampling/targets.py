"""What the cases of a scenario are to cover: routes, intents, and in tools mode each way of breaking off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from sagebench.engine.errors import InputError
from sagebench.engine.procedure.expected_calls import InjectedFault, Kind, call_sequence
from sagebench.engine.procedure.routes import TooManyRoutes, facts_along, list_routes
from sagebench.engine.procedure.rules import Walk
from sagebench.engine.procedure.scenario import Intent
from sagebench.engine.procedure.space import Box, Space
from sagebench.engine.procedure.toolbox import Toolbox
from sagebench.engine.procedure.walks import covering_walks, random_walk
from sagebench.engine.sampling.pairs import PairedCase, paired_cases

SAMPLED_ROUTES = 200  # for each intent, where a procedure has too many routes to list

Pair = tuple[Walk, Intent]


@dataclass(frozen=True)
class Target:
    """Its cases take the fitting pairs in turn."""

    name: str
    pairs: tuple[Pair, ...]
    kind: Kind | None = None  # in tools mode
    setback: InjectedFault | None = None
    twin: PairedCase | None = None


class Targets:
    def __init__(self, space: Space, strategy: str, random_for: Callable[[str], Random]) -> None:
        self._space = space
        self._random_for = random_for
        intents = space.scenario.intents
        self._requires = {name: space.box(each.requires) or {} for name, each in intents.items()}
        self.route_count: int | None = None
        by_route = strategy != "intents" or not intents
        routes: list[Walk] = []
        try:
            routes = list_routes(space)
            self.route_count = len(routes)
        except TooManyRoutes:
            if by_route and strategy != "walks":
                raise
        if strategy == "walks":
            routes = covering_walks(space, random_for("walks"))
        self._groups: dict[str, list[Pair]] = {}
        pairs: list[Pair] = []
        for number, route in enumerate(routes, 1):
            fitting = [(route, each) for each in intents.values() if self._fits(route, each)]
            pairs += fitting
            if by_route:
                name = f"{'walk' if strategy == 'walks' else 'route'}-{number}"
                self._groups[name] = fitting or [(route, Intent(name))]
        if strategy in ("intents", "mixed"):
            for pair in (
                pairs if routes else [pair for each in intents.values() for pair in self._sampled(each)]
            ):
                self._groups.setdefault(f"intent-{pair[1].name}", []).append(pair)

    def requires(self, intent: Intent) -> Box:
        return self._requires.get(intent.name, {})

    def of_kinds(self, toolbox: Toolbox | None, kinds: Sequence[Kind]) -> dict[str, Target]:
        targets = []
        if toolbox is None or "correct_context" in kinds:
            kind: Kind | None = None if toolbox is None else "correct_context"
            targets = [
                Target(name, self._shuffled(name, pairs), kind) for name, pairs in self._groups.items()
            ]
        if toolbox is not None and set(kinds) != {"correct_context"}:
            targets += [target for target in self._fault_targets(toolbox) if target.kind in kinds]
        if not targets:
            raise InputError(f"{self._space.scenario.id} has no case of the kind {' or '.join(kinds)}.")
        return {target.name: target for target in targets}

    def paired(self) -> dict[str, Target]:
        routes = {route.route: route for group in self._groups.values() for route, _ in group}
        found = paired_cases(self._space, list(routes.values()), self._random_for("pairs"))
        named = ((twin.pair + "ab"[index % 2], twin) for index, twin in enumerate(found))
        # Both are plain and cooperative, so that nothing else tells them apart.
        return {name: Target(name, ((twin.route, Intent("paired")),), twin=twin) for name, twin in named}

    def _fault_targets(self, toolbox: Toolbox) -> list[Target]:
        """Routes that share their way up to a setback share its target, so no journey is counted twice."""
        groups: dict[tuple[tuple[str, ...], InjectedFault, str], list[Pair]] = {}
        pairs = {
            (route.route, each.name): (route, each)
            for group in self._groups.values()
            for route, each in group
        }
        for route, intent in pairs.values():
            box = facts_along(self._space, route, self.requires(intent)) or {}
            for due, setback in call_sequence(toolbox, self._space.example(box)).possible_faults(
                toolbox.scenario.details
            ):
                outputs = str(sorted(route.outputs.items())) if due.function.action else ""
                groups.setdefault((route.steps[: due.place + 1], setback, outputs), []).append(
                    (route, intent)
                )
        targets: list[Target] = []
        numbers: dict[str, int] = {}
        for (_, setback, _), group in groups.items():
            stem = f"without-{setback.withheld}" if setback.withheld else f"failing-{setback.call[1]}"
            numbers[stem] = numbers.get(stem, 0) + 1
            name = f"{stem}-{numbers[stem]}"
            targets.append(Target(name, self._shuffled(name, group), setback.kind, setback))
        return targets

    def _shuffled(self, name: str, pairs: Sequence[Pair]) -> tuple[Pair, ...]:
        shuffled = list(pairs)
        self._random_for(name).shuffle(shuffled)
        return tuple(shuffled)

    def _fits(self, route: Walk, intent: Intent) -> bool:
        return facts_along(self._space, route, self.requires(intent)) is not None

    def _sampled(self, intent: Intent) -> list[Pair]:
        random = self._random_for(intent.name)
        routes = (random_walk(self._space, self.requires(intent), random) for _ in range(SAMPLED_ROUTES))
        return [(route, intent) for route in {route.route: route for route in routes}.values()]
