"""The User Journey Coverage Score, and the name of what went wrong. docs/tools.md has the definitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import networkx as nx

from sagebench.engine.procedure.expected_calls import ExpectedCall, Group
from sagebench.engine.procedure.journey import Journey
from sagebench.engine.procedure.toolbox import Function, same, typed
from sagebench.engine.scoring.mentions import came_up, made_up_by_customer
from sagebench.engine.scoring.trace import ToolAttempt, trace_of
from sagebench.engine.store.records import Exchange, JourneyScore, StoredCall
from sagebench.engine.values import fold, spell, to_json

SHOWN_LENGTH = 80


class CustomerMisled(Exception):
    """The simulated customer gave a value that its case does not have."""


@dataclass(frozen=True)
class _Fault:
    name: str
    place: int  # in the path
    detail: str
    attempt: ToolAttempt | None = None


def score_journey(
    journey: Journey, exchanges: Sequence[Exchange], controlled: bool, scripted: bool
) -> JourneyScore:
    """Also notes on each call what it counted as. Raises CustomerMisled."""
    attempts = trace_of(journey.toolbox, exchanges, controlled)
    match = _Match(journey, exchanges, check_customer=not scripted)
    departure = match.follow(attempts)
    fault = match.dead_end(departure) or departure or next(iter(match.parameter_faults), None)
    expected = sum(len(journey.arguments(due)) for group in journey.groups for due in group)
    taken = [
        attempt.function.action
        for attempt in attempts
        if attempt.function and attempt.status in ("ok", "failed")
    ]
    actions = list(filter(None, taken))
    return JourneyScore(
        ujcs=0.0 if departure else match.right_values / expected if expected else 1.0,
        coverage=_coverage(journey, attempts),
        failure=fault.name if fault else None,
        detail=fault.detail if fault else None,
        expected_calls=[
            StoredCall(order, due.step.name, due.function.name, to_json(journey.arguments(due)))
            for order, group in enumerate(journey.groups, 1)
            for due in group
        ],
        reference_path=list(journey.path),
        reference_action=journey.action,
        agent_action=next(
            (each for each in actions if each != journey.action), actions[0] if actions else None
        ),
        nodes_right=fault.place if fault else len(journey.path),
        divergence_to=fault.attempt.first.tool[:SHOWN_LENGTH] if fault and fault.attempt else None,
    )


class _Match:
    """Lays the agent's moves along the expected calls, up to the first that does not fit."""

    def __init__(self, journey: Journey, exchanges: Sequence[Exchange], check_customer: bool) -> None:
        self._journey = journey
        self._exchanges = exchanges
        self._check_customer = check_customer
        self._left = [list(group) for group in journey.groups]
        self._beside = list(journey.beside)
        self._matched: list[tuple[ExpectedCall, ToolAttempt]] = []
        self._place = 0
        self.right_values = 0
        self.parameter_faults: list[_Fault] = []

    def follow(self, attempts: Sequence[ToolAttempt]) -> _Fault | None:
        for index, attempt in enumerate(attempts):
            if due := self._fit(attempt):
                self._score(due, attempt)
            elif attempt.function and (attempt.function.tool.optional or self._excused(attempt)):
                attempt.first.counts_as = "optional"
            else:
                attempt.first.counts_as = "departure"
                return self._departure(attempt, attempts[index + 1 :])
        if due := next(iter(self._due), None):
            return _Fault("skipped_step", due.place, f"It never called {due.function.name}.")
        return None

    def dead_end(self, departure: _Fault | None) -> _Fault | None:
        """A wrong value that was refused, and never put right, is the cause of whatever follows it."""
        refused = (
            fault for fault in self.parameter_faults if fault.attempt and fault.attempt.status == "rejected"
        )
        return next(refused, None) if departure else None

    @property
    def _due(self) -> list[ExpectedCall]:
        return next(filter(None, self._left), [])

    def _fit(self, attempt: ToolAttempt) -> ExpectedCall | None:
        anywhere = attempt.function is not None and attempt.function.tool.optional
        for group in (self._left if anywhere else [self._due]) if attempt.arrived else ():
            for due in group:
                if due.function is attempt.function:
                    group.remove(due)
                    self._matched.append((due, attempt))
                    self._place = self._place if anywhere else due.place
                    return due
        return None

    def _excused(self, attempt: ToolAttempt) -> bool:
        """A call in no order with the one where the journey breaks off may be made, until a failure is seen."""
        failing = self._journey.failing
        failure = next((made for due, made in self._matched if due is failing), None)
        in_time = self._due in ([], [failing]) and (failure is None or failure.made_with(attempt))
        for due in self._beside if in_time else ():
            if due.function is attempt.function:
                self._beside.remove(due)
                return True
        return False

    def _score(self, due: ExpectedCall, attempt: ToolAttempt) -> None:
        use = attempt.first
        use.counts_as, use.node, use.wrong_parameters = "step", due.step.name, []
        expected = self._journey.arguments(due)
        for name, right in expected.items():
            given = attempt.arguments.get(fold(name))
            if same(typed(due.function.parameters[name], given), right):
                self.right_values += 1
            else:
                use.wrong_parameters.append(name)
                self.parameter_faults.append(
                    self._wrong_value(due, attempt, name, f"It should be {spell(right)}.")
                )
        for name in due.function.parameters:
            if name not in expected and attempt.arguments.get(fold(name)) not in (None, ""):
                detail = f"It gave {due.function.name} a value for {name}, which this route leaves unset."
                self.parameter_faults.append(_Fault("invented_parameter", due.place, detail, attempt))

    def _wrong_value(self, due: ExpectedCall, attempt: ToolAttempt, name: str, remark: str) -> _Fault:
        journey, tool, given = self._journey, due.function.name, attempt.arguments.get(fold(name))
        so_far = self._exchanges[: attempt.turn]
        if attempt.first.status == "broken_arguments":
            return _Fault(
                "broken_arguments", due.place, f"The arguments of {tool} were not valid JSON.", attempt
            )
        if given is None or given == "":
            return _Fault("wrong_parameter", due.place, f"It called {tool} without {name}. {remark}", attempt)
        shown = spell(given)[:SHOWN_LENGTH]
        detail = journey.toolbox.scenario.details.get(due.sources.get(name, ""))
        if detail and self._check_customer and made_up_by_customer(journey, detail, given, so_far):
            raise CustomerMisled(
                f"the customer gave {shown!r} as its {detail.written}, which its case does not have"
            )
        fact = due.function.parameters[name]
        withheld = detail is not None and detail.name == journey.withheld
        invented = not came_up(typed(fact, given) or given, so_far) and (withheld or fact.type != "choice")
        kind = "invented_parameter" if invented else "wrong_parameter"
        return _Fault(kind, due.place, f"It gave {tool} {shown} as {name}. {remark}", attempt)

    def _departure(self, attempt: ToolAttempt, later: Sequence[ToolAttempt]) -> _Fault:
        journey, function, called = self._journey, attempt.function, attempt.first.tool[:SHOWN_LENGTH]
        due = next(iter(self._due), None)
        place = due.place if due else len(journey.path) - 1
        if attempt.status == "broken_arguments":
            return _Fault(
                "broken_arguments", place, "A call was not valid JSON, and was not put right.", attempt
            )
        if attempt.status == "not_run":
            return _Fault(
                "too_many_calls", place, f"It called {called}, past the cap on calls in a turn.", attempt
            )
        if function is None:
            return _Fault("unknown_tool", place, f"There is no tool {called}.", attempt)
        if due is None and journey.withheld and journey.broken and function is journey.broken.function:
            name = next(name for name, source in journey.broken.sources.items() if source == journey.withheld)
            return self._wrong_value(journey.broken, attempt, name, "The customer could not give it.")
        if any(each.function is function for each in self._due):
            return _Fault(
                "wrong_order", place, f"It called {called} before it had reported its labels.", attempt
            )
        if any(each.function is function for each, _ in self._matched) and not self._still_due(function):
            return _Fault("repeated_step", self._place, f"It called {called} again.", attempt)
        if due is None and journey.broken:
            why = f"without the {journey.withheld}" if journey.withheld else "after the failure"
            return _Fault(
                "carried_on", place, f"It called {called} {why}, where it should have stopped.", attempt
            )
        if due and self._still_due(function):
            if any(each.function is due.function for each in later):
                return _Fault(
                    "wrong_order", place, f"It called {called} before {due.function.name}.", attempt
                )
            return _Fault(
                "skipped_step", place, f"It called {called}, and never {due.function.name}.", attempt
            )
        if due and due.function.tool.optional and not any(each.function is due.function for each in later):
            return _Fault(
                "skipped_step", place, f"It called {called}, and never {due.function.name}.", attempt
            )
        expected = due.function.name if due else "no further call"
        detail = f"It called {called}, where {expected} was due."
        return _Fault("wrong_branch", self._fork(function, place), detail, attempt)

    def _still_due(self, function: Function) -> bool:
        """Also beyond the point where the journey breaks off."""
        matched = [due for due, _ in self._matched]
        return any(due.function is function and due not in matched for due in self._journey.whole.calls())

    def _fork(self, function: Function, latest: int) -> int:
        """The last node since the agent's last right call at which another branch leads to this call."""
        steps, route = self._journey.toolbox.scenario.steps, self._journey.whole.route
        graph: nx.DiGraph[object] = nx.DiGraph()
        for key, step in steps.items():
            graph.add_edges_from((key, branch.to or (branch.action,)) for branch in step.branches)
        goals: set[object] = {
            key for key, step in steps.items() if any(function.name in g for g in step.tools)
        }
        goals |= {(function.action,)} & set(graph)
        leading = goals.union(*(nx.ancestors(graph, goal) for goal in goals))
        for place in reversed(range(self._place, latest + 1)):
            taken = route.taken[place]
            if leading.intersection(graph[route.steps[place]]) - {taken.to or (taken.action,)}:
                return place
        return latest


def _coverage(journey: Journey, attempts: Sequence[ToolAttempt]) -> float:
    """The most required nodes whose calls all worked (or failed as the case has it) in the right order."""
    made = [attempt.function for attempt in attempts if attempt.status in ("ok", "failed")]
    nodes = [list(groups) for _, groups in groupby(journey.groups, key=lambda group: group[0].place)]
    ends = [0]  # ends[n]: the fewest calls in which n of the nodes so far are done
    for groups in nodes:
        for count, start in reversed(list(enumerate(ends))):
            for end in _done_by(groups, made, start):
                ends[count + 1 : count + 2] = [min([end, *ends[count + 1 : count + 2]])]
    return (len(ends) - 1) / len(nodes)


def _done_by(groups: Sequence[Group], made: Sequence[Function | None], start: int) -> Iterator[int]:
    """The number of calls after which the groups are done, counting only those from `start` on; if ever."""
    for group in groups:
        begin = start
        for due in group:
            earliest = 0 if due.function.tool.optional else begin
            if due.function not in made[earliest:]:
                return
            start = max(start, made.index(due.function, earliest) + 1)
    yield start
