"""Checks that every variable that a tool or a branch needs has been returned by an earlier tool call."""

import json
from collections.abc import Iterator

import networkx as nx

from sagebench.engine.files.document import Location
from sagebench.engine.procedure.reach import Reach
from sagebench.engine.procedure.scenario import Node, Tool
from sagebench.engine.procedure.space import Box, Space

# The variable, the boxes in which it is needed, the location in the file, and the start of the error message.
_Need = tuple[str, list[Box], Location, str]


def check_supply(space: Space) -> Iterator[tuple[Location, str]]:
    scenario = space.scenario
    used = {name for node in scenario.nodes.values() for group in node.tools for name in group}
    for name, tool in scenario.tools.items():
        if not tool.optional and name not in used and name not in scenario.actions:
            yield ("tools", name), f"{name} is never called: no node lists it, and no action has its name."
    findings: dict[tuple[Location, str], str] = {}
    without: dict[str, Reach | None] = {}
    for key, step in scenario.steps.items() if scenario.tools else ():
        for variable, boxes, at, subject in _needs(space, key, step):
            name = scenario.facts[variable].written
            if (at, subject) in findings:
                continue
            if not any(name in tool.results for tool in scenario.tools.values()):
                findings[at, subject] = (
                    f"{subject}, which nothing supplies. List it under a tool's 'results', or move it to "
                    "'details' or 'fields' if the customer gives it."
                )
                continue
            suppliers = {each for each, other in scenario.steps.items() if variable in _results(space, other)}
            if not _may_arrive_without(space, key, suppliers):
                continue
            reach = without[variable] = without.get(variable) or Reach(space, stops=suppliers)
            for box in boxes:
                if (found := reach.facts_reaching(key, box)) is not None:
                    facts = json.dumps(space.example(found), ensure_ascii=False)
                    findings[at, subject] = f"{subject}, which is not known yet" + (
                        f" for {facts}." if found else "."
                    )
                    break
    yield from ((at, message) for (at, _), message in findings.items())


def _needs(space: Space, key: str, step: Node) -> Iterator[_Need]:
    """The variables that the step needs before its own tools have returned them."""
    scenario, at = space.scenario, ("nodes", step.name)
    returned: set[str] = set()

    def lacking(name: str, seen: frozenset[str] = frozenset()) -> Iterator[str]:
        variable = step.bound.get(name, name)
        if variable not in scenario.variables or variable in returned:
            return
        lookup = next((t for t in scenario.tools.values() if t.optional and name in t.results), None)
        if lookup is None or lookup.name in seen:
            yield variable
        else:  # a lookup can be called at any time, provided that its own parameters are known
            for source in lookup.parameters.values():
                yield from lacking(source, seen | {lookup.name})

    def of_tool(tool: Tool, boxes: list[Box], where: Location) -> Iterator[_Need]:
        for parameter, source in tool.parameters.items():
            for variable in lacking(source):
                name = scenario.facts[variable].written
                subject = f"the parameter {parameter} of {tool.name} needs {name} at {step.name}"
                yield variable, boxes, where, subject

    for group in step.tools:
        for name in group:
            yield from of_tool(scenario.tools[name], [{}], (*at, "tools"))
        returned.update(step.bound.get(each, each) for name in group for each in scenario.tools[name].results)
    for tested in step.tested:
        for variable in lacking(tested):
            name = scenario.facts[variable].written
            yield variable, [{}], (*at, "branches"), f"{step.name} branches on a result, and needs {name}"
    for index, (branch, boxes) in enumerate(zip(step.branches, space.conditions[key], strict=True)):
        if tool := scenario.tools.get(branch.action or ""):
            yield from of_tool(tool, boxes, (*at, "branches", index))


def _results(space: Space, step: Node) -> set[str]:
    tools = (space.scenario.tools[name] for group in step.tools for name in group)
    return {step.bound.get(result, result) for tool in tools for result in tool.results}


def _may_arrive_without(space: Space, key: str, suppliers: set[str]) -> bool:
    """Whether some path to the step avoids all suppliers. A quick check that ignores branch conditions."""
    start = space.scenario.start
    graph = nx.restricted_view(space.graph, suppliers - {key}, ())
    return start in graph and nx.has_path(graph, start, key)
