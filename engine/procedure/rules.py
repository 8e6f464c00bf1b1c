"""The rule engine: where a set of facts leads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sagebench.engine.procedure.scenario import Branch, Node, Scenario
from sagebench.engine.values import Facts, Value, spell


@dataclass(frozen=True)
class Walk:
    path: tuple[str, ...]
    action: str | None  # None: the walk stopped at the last node of the path
    outputs: Mapping[str, Value]
    missing: tuple[str, ...] = ()  # the unknown facts that stopped the walk
    taken: tuple[Branch, ...] = field(default=(), compare=False, repr=False)  # the branch at each node
    # The path, as keys of Scenario.steps.
    steps: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @cached_property
    def route(self) -> str | None:
        """The name of the route taken, such as `step1 > step2 > Refund`."""
        if self.action is None:
            return None
        outputs = ", ".join(f"{name}={spell(value)}" for name, value in sorted(self.outputs.items()))
        return " > ".join((*self.path, self.action)) + (f" ({outputs})" if outputs else "")


def walk(scenario: Scenario, facts: Facts) -> Walk:
    """Follows the graph as far as the facts allow. A fact that is absent or None is unknown."""
    path: list[str] = []
    steps: list[str] = []
    taken: list[Branch] = []
    outputs: dict[str, Value] = {}
    key, action = scenario.start, None
    missing: tuple[str, ...] = ()
    # The checker rules loops out, but only for numbers within their stated range.
    for _ in scenario.steps:
        step = scenario.steps[key]
        path.append(step.name)
        steps.append(key)
        branch, missing = choose(step, facts)
        if branch is None:
            break
        taken.append(branch)
        outputs.update(branch.outputs)
        if branch.to is None:
            action = branch.action
            break
        key = branch.to
    return Walk(tuple(path), action, outputs, missing, tuple(taken), tuple(steps))


def with_defaults(scenario: Scenario, labels: Facts) -> dict[str, Value | None]:
    """Labels as facts: a field without a label takes its default, and a value that it cannot have is unknown."""
    return {
        name: fact.default if (label := labels.get(name)) is None else fact.read(label)
        for name, fact in scenario.fields.items()
    }


def facts_tested(scenario: Scenario, facts: Facts) -> list[str]:
    """The facts that decide the walk, in the order in which it meets them."""
    result = walk(scenario, facts)
    names: list[str] = []
    for key, branch in zip(result.steps, result.taken, strict=False):
        names += scenario.steps[key].tested if branch.otherwise else [test.fact for test in branch.when]
    return list(dict.fromkeys(names))


def choose(node: Node, facts: Facts) -> tuple[Branch | None, tuple[str, ...]]:
    """The branch that holds, or else the unknown facts that would decide."""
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
