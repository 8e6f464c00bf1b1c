"""The rule engine: where a set of facts leads."""

from collections.abc import Mapping
from dataclasses import dataclass

from sagebench.engine.procedure.scenario import Branch, Facts, Node, Scenario, Value, spell


@dataclass(frozen=True, slots=True)
class Walk:
    path: tuple[str, ...]
    action: str | None  # None: the walk stopped at the last node of the path
    outputs: Mapping[str, Value]
    missing: tuple[str, ...] = ()  # the facts that it stopped for

    @property
    def route(self) -> str | None:
        """The name of the route taken, such as `step1 > step2 > Refund`."""
        if self.action is None:
            return None
        outputs = ", ".join(f"{name}={spell(value)}" for name, value in sorted(self.outputs.items()))
        return " > ".join((*self.path, self.action)) + (f" ({outputs})" if outputs else "")


def walk(scenario: Scenario, facts: Facts) -> Walk:
    """Follows the graph as far as the facts allow. A fact that is absent or None is unknown."""
    path: list[str] = []
    outputs: dict[str, Value] = {}
    name = scenario.start
    # The checker rules loops out, but only for numbers within their stated range.
    for _ in scenario.nodes:
        path.append(name)
        branch, missing = _choose(scenario.nodes[name], facts)
        if branch is None:
            return Walk(tuple(path), None, outputs, missing)
        outputs.update(branch.outputs)
        if branch.to is None:
            return Walk(tuple(path), branch.action, outputs)
        name = branch.to
    return Walk(tuple(path), None, outputs)


def walk_labels(scenario: Scenario, labels: Facts, record: Facts) -> Walk:
    """The walk for a conversation: a field that has no label takes its default."""
    shown = {name: value for name, value in labels.items() if value is not None}
    return walk(scenario, {**scenario.defaults, **shown, **record})


def _choose(node: Node, facts: Facts) -> tuple[Branch | None, tuple[str, ...]]:
    missing: list[str] = []
    fallback = None
    for branch in node.branches:
        if branch.otherwise:
            fallback = branch
            continue
        unknown = []
        for test in branch.when:
            value = facts.get(test.fact)
            if value is None:
                unknown.append(test.fact)
            elif not test.holds(value):
                break
        else:
            if not unknown:
                return branch, ()
            missing += unknown
    return (None, tuple(dict.fromkeys(missing))) if missing else (fallback, ())
