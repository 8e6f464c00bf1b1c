"""What one case expects of an agent in tools mode."""

from collections.abc import Mapping
from typing import Any

from sagebench.engine.procedure.expected_calls import ExpectedCall, Group, InjectedFault, call_sequence
from sagebench.engine.procedure.rules import facts_tested
from sagebench.engine.procedure.toolbox import Toolbox
from sagebench.engine.values import Facts


class Journey:
    def __init__(self, toolbox: Toolbox, truth: Facts, setback: InjectedFault | None) -> None:
        """`truth` holds the customer's facts and details, and the record."""
        self.toolbox = toolbox
        self.truth = truth
        self.whole = call_sequence(toolbox, truth)
        self.withheld = setback.withheld if setback else None
        self.groups: tuple[Group, ...] = self.whole.groups  # the expected calls
        self.broken: ExpectedCall | None = None  # the call that fails, or that lacks its parameter
        self.beside: Group = ()  # calls in no order with the broken one, which an agent may or may not reach
        for index, group in enumerate(self.whole.groups):
            for due in group:
                if setback and due.key == setback.call:
                    self.broken = due
                    self.groups = (*self.whole.groups[:index], *([] if self.withheld else [(due,)]))
                    others = (each for each in group if each is not due)
                    self.beside = tuple(each for each in others if self.withheld not in each.sources.values())

    @property
    def failing(self) -> ExpectedCall | None:
        return None if self.withheld else self.broken

    @property
    def path(self) -> tuple[str, ...]:
        return self.whole.route.path[: self.broken.place + 1 if self.broken else None]

    @property
    def action(self) -> str | None:
        """The action whose tool is expected to be called, whether or not that call works."""
        return self.groups[-1][0].function.action

    def arguments(self, due: ExpectedCall) -> Mapping[str, Any]:
        return due.arguments(self.truth, self.whole.route.outputs)

    def given(self) -> dict[str, Any]:
        """The details that the journey has the customer give."""
        details = self.toolbox.scenario.details
        return {name: self.truth[name] for name in self.agenda() if name in details and name != self.withheld}

    def agenda(self) -> list[str]:
        """The customer's fields and details, in the order in which the journey needs them."""
        scenario, route = self.toolbox.scenario, self.whole.route
        tested = facts_tested(scenario, self.truth)
        calls = [*(due for group in self.groups for due in group), *self.beside, *filter(None, [self.broken])]
        names: list[str] = []
        for place, key in enumerate(route.steps[: len(self.path)]):
            here = [due for due in calls if due.place == place]
            names += [source for due in here if not due.function.action for source in due.sources.values()]
            names += [name for name in tested if name in scenario.steps[key].tested]
            names += [source for due in here if due.function.action for source in due.sources.values()]
        return [name for name in dict.fromkeys(names) if name not in scenario.variables]
