"""Checks that a procedure gives exactly one answer for all facts, and that no part of it is dead."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, combinations

import networkx as nx

from sagebench.engine.files.document import Document, Location, refusal
from sagebench.engine.procedure.load import build_scenario
from sagebench.engine.procedure.reach import Reach
from sagebench.engine.procedure.scenario import Node, Scenario
from sagebench.engine.procedure.space import Box, Space, contains, intersect
from sagebench.engine.procedure.supply import check_supply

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
            section = next(
                key for key in ("fields", "details", "variables") if name in getattr(scenario, key)
            )
            yield (section, name), f"{name} has no possible value between its 'min' and 'max'."
            return
    reach = Reach(space)
    if (looping := reach.facts_looping()) is not None:
        yield _describe_loop(space, looping)
    connected: dict[str, list[str]] = defaultdict(list)
    reachable = nx.descendants(space.graph, scenario.start) | {scenario.start}
    for key in filter(reachable.__contains__, scenario.steps):
        connected[scenario.steps[key].name].append(key)
    for node in scenario.nodes.values():
        if node.name not in connected:
            yield (
                ("nodes", node.name),
                f"{node.name} is unreachable: no path from {scenario.start} leads to it.",
            )
        elif all(reach.facts_reaching(key, {}) is None for key in connected[node.name]):
            yield ("nodes", node.name), f"{node.name} is unreachable: only dead branches lead to it."
        else:
            yield from _check_node(space, reach, node, connected[node.name])
    yield from check_supply(space)
    for intent in scenario.intents.values():
        if space.box(intent.requires) is None:
            yield ("intents", intent.name), f"no facts meet what the intent {intent.name} requires."


def _describe_loop(space: Space, box: Box) -> Finding:
    taken: nx.DiGraph[str] = nx.DiGraph()
    for name, node in space.scenario.steps.items():
        for branch, conditions in zip(node.branches, space.conditions[name], strict=True):
            if branch.to is not None and any(contains(condition, box) for condition in conditions):
                taken.add_edge(name, branch.to)
    loop = [space.scenario.steps[source].name for source, *_ in nx.find_cycle(taken, space.scenario.start)]
    facts = json.dumps(space.example(box), ensure_ascii=False)
    message = f"a loop without a bound: {' > '.join([*loop, loop[0]])} never ends for {facts}."
    return ("nodes", loop[-1]), f"{message} Give one of its nodes 'attempts'."


def _check_node(space: Space, reach: Reach, node: Node, keys: list[str]) -> Iterator[Finding]:
    """`keys` name the node's steps. A node has one step, or one for each attempt if it is in a loop."""
    at = ("nodes", node.name)

    def example_reaching(boxes_of: Callable[[str], Iterable[Box | None]]) -> str | None:
        for key in keys:
            for box in boxes_of(key):
                if box is not None and (found := reach.facts_reaching(key, box)) is not None:
                    return json.dumps(space.example(found), ensure_ascii=False)
        return None

    def taking(index: int, key: str) -> list[Box]:
        return space.conditions[key][index]

    def taking_both(first: int, second: int, key: str) -> Iterator[Box | None]:
        return (intersect(a, b) for a in taking(first, key) for b in taking(second, key))

    for index in range(len(node.branches)):
        if example_reaching(partial(taking, index)) is None:
            message = f"dead branch: no facts that reach {node.name} take branch {index + 1}."
            yield (*at, "branches", index), message
    stated = [index for index, branch in enumerate(node.branches) if not branch.otherwise]
    for first, second in combinations(stated, 2):
        if facts := example_reaching(partial(taking_both, first, second)):
            message = f"overlap: branches {first + 1} and {second + 1} of {node.name} both hold for {facts}."
            yield (*at, "branches", second), message
    if len(stated) < len(node.branches):
        return
    if facts := example_reaching(
        lambda key: space.outside(node.name, chain.from_iterable(space.conditions[key]))
    ):
        numeric = any(space.scenario.facts[name].numeric for name in node.tested)
        hint = " If that number cannot occur, say so with 'min', 'max' or 'precision'." if numeric else ""
        yield at, f"gap: no branch of {node.name} holds for {facts}.{hint}"
