"""Checks that a procedure gives exactly one answer for all facts, and that no part of it is dead."""

import json
from collections.abc import Iterator
from itertools import combinations

import networkx as nx

from sagebench.engine.document import Document, Location, refusal
from sagebench.engine.procedure.load import build_scenario
from sagebench.engine.procedure.reach import Reach
from sagebench.engine.procedure.scenario import Node, Scenario
from sagebench.engine.procedure.space import Box, Space, contains, intersect

Finding = tuple[Location, str]


def checked_scenario(document: Document) -> Scenario:
    """The scenario in the document, or an InputError with every finding and its line."""
    scenario = build_scenario(document)
    if findings := list(check_procedure(Space(scenario))):
        raise refusal([document.problem(location, message) for location, message in findings])
    return scenario


def check_procedure(space: Space) -> Iterator[Finding]:
    scenario = space.scenario
    for name, cells in space.cells.items():
        if not cells:
            section = "fields" if name in scenario.fields else "variables"
            yield (section, name), f"{name} has no possible value between its 'min' and 'max'."
            return
    reach = Reach(space)
    if (looping := reach.facts_looping()) is not None:
        yield _describe_loop(space, looping)
    connected = nx.descendants(space.graph, scenario.start) | {scenario.start}
    for node in scenario.nodes.values():
        if node.name not in connected:
            yield (
                ("nodes", node.name),
                f"{node.name} is unreachable: no path from {scenario.start} leads to it.",
            )
        elif reach.facts_reaching(node.name, {}) is None:
            yield ("nodes", node.name), f"{node.name} is unreachable: only dead branches lead to it."
        else:
            yield from _check_node(space, reach, node)
    for intent in scenario.intents.values():
        if space.box(intent.requires) is None:
            yield ("intents", intent.name), f"no facts meet what the intent {intent.name} requires."


def _describe_loop(space: Space, box: Box) -> Finding:
    taken: nx.DiGraph[str] = nx.DiGraph()
    for name, node in space.scenario.nodes.items():
        for branch, conditions in zip(node.branches, space.conditions[name], strict=True):
            if branch.to is not None and any(contains(condition, box) for condition in conditions):
                taken.add_edge(name, branch.to)
    loop = [source for source, *_ in nx.find_cycle(taken, space.scenario.start)]
    facts = json.dumps(space.example(box), ensure_ascii=False)
    return (
        "nodes",
        loop[-1],
    ), f"a loop without a bound: {' > '.join([*loop, loop[0]])} never ends for {facts}."


def _check_node(space: Space, reach: Reach, node: Node) -> Iterator[Finding]:
    at, conditions = ("nodes", node.name), space.conditions[node.name]

    def trigger(boxes: list[Box]) -> str | None:
        for box in boxes:
            if (found := reach.facts_reaching(node.name, box)) is not None:
                return json.dumps(space.example(found), ensure_ascii=False)
        return None

    for index, boxes in enumerate(conditions):
        if trigger(boxes) is None:
            yield (
                (*at, "branches", index),
                f"dead branch: no facts that reach {node.name} take branch {index + 1}.",
            )
    stated = [(i, boxes[0]) for i, boxes in enumerate(conditions) if boxes and not node.branches[i].otherwise]
    for (first, a), (second, b) in combinations(stated, 2):
        if (both := intersect(a, b)) is not None and (facts := trigger([both])):
            message = f"overlap: branches {first + 1} and {second + 1} of {node.name} both hold for {facts}."
            yield (*at, "branches", second), message
    if any(branch.otherwise for branch in node.branches):
        return
    if facts := trigger(space.outside(node.name, [box for _, box in stated])):
        numeric = any(space.scenario.facts[name].numeric for name in node.tested)
        hint = " If that number cannot occur, say so with 'min', 'max' or 'precision'." if numeric else ""
        yield at, f"gap: no branch of {node.name} holds for {facts}.{hint}"
