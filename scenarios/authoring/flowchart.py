"""A Mermaid flowchart as a scenario: a box with several arrows is a decision, and one with none an action."""

import re
from dataclasses import replace
from typing import Any

import networkx as nx

from sagebench.engine.errors import InputError
from sagebench.engine.files.document import refusal
from sagebench.engine.values import fold
from sagebench.scenarios.authoring import conditions
from sagebench.scenarios.authoring.conditions import OTHER, Column, demand, is_otherwise, yes_or_no
from sagebench.scenarios.authoring.flowchart_syntax import Arrow, Shape, read_flowchart
from sagebench.scenarios.authoring.importing import Heading, Imported, Options, assign_roles, fact_sections
from sagebench.scenarios.authoring.writing import identifier

_STARTS = {"start", "begin", "开始"}
_ENDS = {"end", "stop", "done", "finish", "结束"}
_USED_UP = re.compile(r"after (\d{1,3}) (?:attempts?|tries|try)", re.IGNORECASE)
_THRESHOLD = re.compile(r"(?:is )?(?:the )?(.+?) ?(>=|<=|≥|≤|>|<) ?([^ ?]*\d%?) ?\??", re.IGNORECASE)
_OPPOSITE = {">=": "<", "≥": "<", "<=": ">", "≤": ">", ">": "<=", "<": ">="}

_ArrowId = tuple[str, int]  # a box's id, and the arrow's index among that box's arrows


def import_flowchart(text: str, name: str, options: Options) -> Imported:
    shapes = read_flowchart(text, name)
    if not any(len(shape.arrows) > 1 for shape in shapes.values()):
        raise InputError(f"{name}: the flowchart has no decision, that is, no box with several arrows.")
    return _Chart(shapes, name).convert(options)


class _Chart:
    def __init__(self, shapes: dict[str, Shape], name: str) -> None:
        self._name = name
        self._shapes = shapes
        self._start = self._find_start()
        for shape in shapes.values():  # in "Refund --> End", Refund is the action
            if (
                len(shape.arrows) == 1
                and fold((end := shapes[shape.arrows[0].to]).text) in _ENDS
                and not end.arrows
            ):
                shape.arrows = []
        self._loop_limits = {
            key: (int(found[1]), arrow)
            for key, shape in shapes.items()
            for arrow in shape.arrows
            if (found := _USED_UP.fullmatch(arrow.label))
        }
        for key, (_, arrow) in self._loop_limits.items():
            shapes[key].arrows.remove(arrow)
        self._graph: nx.DiGraph[str] = nx.DiGraph()
        self._graph.add_edges_from((key, arrow.to) for key, shape in shapes.items() for arrow in shape.arrows)
        self._headings = {key: Heading.read(shape.text) for key, shape in shapes.items() if shape.arrows}
        self._nodes: dict[str, str] = {}
        taken: set[str] = set()
        for key, heading in self._headings.items():
            node = heading.name or key
            while fold(node) in taken:
                node += f"_{identifier(key)}"
            taken.add(fold(node))
            self._nodes[key] = node
        self._decisions: dict[str, Heading] = {}
        self._actions: dict[str, str] = {}

    def convert(self, options: Options) -> Imported:
        columns = self._read_decisions(options)
        imported = Imported({})
        nodes = {}
        for key, node in self._nodes.items():
            shape = self._shapes[key]
            nodes[node] = {
                "title": self._headings[key].text,
                "source": f"Box {key}",
                **self._node(key, columns),
            }
            imported.lines["nodes", node] = shape.line
            for index, arrow in enumerate(shape.arrows):
                imported.lines["nodes", node, "branches", index] = arrow.line
        self._require_loop_limits()
        record = {heading.name for heading in self._decisions.values() if heading.role == "record"}
        imported.data = {
            **fact_sections(columns.values(), record, self._name),
            "start": self._nodes[self._start],
            "nodes": nodes,
            "actions": list(self._actions.values()),
        }
        return imported

    def _find_start(self) -> str:
        shapes = self._shapes
        entered = {arrow.to for shape in shapes.values() for arrow in shape.arrows}
        starts = [key for key in shapes if key not in entered] or [next(iter(shapes))]
        if len(starts) > 1:
            first, second = starts[:2]
            raise InputError(
                f"{self._name}:{shapes[second].line}: no arrow leads to {first} or to {second}, so the start is "
                "unclear. Letter case tells ids apart."
            )
        (start,) = starts
        if fold(shapes[start].text) in _STARTS and len(shapes[start].arrows) == 1 and start not in entered:
            return shapes.pop(start).arrows[0].to
        return start

    def _read_decisions(self, options: Options) -> dict[str, Column]:
        """A column for each fact. Decision boxes with the same text test the same fact."""
        cells: dict[str, dict[_ArrowId, str]] = {}
        problems = []
        for key, heading in self._headings.items():
            arrows = self._shapes[key].arrows
            if len(arrows) == 1:
                continue
            labels = {
                (key, i): arrow.label for i, arrow in enumerate(arrows) if not is_otherwise(arrow.label)
            }
            problems += [
                f"{self._name}:{arrow.line}: the arrow from {key} to {arrow.to} needs a label, as in -->|yes|"
                for arrow in arrows
                if conditions.is_any(arrow.label)
            ]
            threshold = _THRESHOLD.fullmatch(heading.text)
            if threshold and all(yes_or_no(label) is not None for label in labels.values()):
                topic, sign, number = threshold.groups()
                heading = replace(heading, text=topic[0].upper() + topic[1:])
                labels = {
                    at: f"{sign if yes_or_no(text) else _OPPOSITE[sign]} {number}"
                    for at, text in labels.items()
                }
            if not heading.name:
                problems.append(
                    f"{self._name}:{self._shapes[key].line}: the decision {key} needs a word as its text."
                )
            self._decisions[key] = heading
            cells.setdefault(heading.name, {}).update(labels)
        assign_roles(list(self._decisions.values()), options, "decision")
        columns = {}
        for heading in self._decisions.values():
            if heading.name not in columns or heading.within:
                columns[heading.name] = conditions.read_column(
                    heading.text, cells[heading.name], heading.within
                )
        for column in columns.values():
            for (key, index), problem in column.problems.items():
                problems.append(f"{self._name}:{self._shapes[key].arrows[index].line}: {problem}")
        if problems:
            raise refusal(problems)
        return columns

    def _node(self, key: str, columns: dict[str, Column]) -> dict[str, Any]:
        node: dict[str, Any] = {}
        if key in self._loop_limits:
            most, way_out = self._loop_limits[key]
            loop = nx.descendants(self._graph, key) & nx.ancestors(self._graph, key) | {key}
            facts = list(
                dict.fromkeys(heading.name for each, heading in self._decisions.items() if each in loop)
            )
            node["attempts"] = {"max": most, "per_attempt": facts, "used_up": self._destination(way_out)}
        arrows = self._shapes[key].arrows
        if key not in self._decisions:
            way = self._destination(arrows[0])
            return node | ({"next": way["to"]} if "to" in way else way)
        column = columns[self._decisions[key].name]
        tests = [column.tests.get((key, index)) for index in range(len(arrows))]
        values = column.fact.values
        covered = all(any(test and test.holds(value) for test in tests) for value in values)
        if None in tests and values and covered and not isinstance(values[0], bool):
            column.fact = replace(column.fact, values=(*values, OTHER))
        branches = [
            ({"when": {column.fact.name: demand(test)}} if test else {"otherwise": True})
            | self._destination(arrow)
            for test, arrow in zip(tests, arrows, strict=True)
        ]
        return node | {"branches": branches}

    def _destination(self, arrow: Arrow) -> dict[str, Any]:
        if arrow.to in self._nodes:
            return {"to": self._nodes[arrow.to]}
        text = self._shapes[arrow.to].text
        return {"action": self._actions.setdefault(fold(text), text)}

    def _require_loop_limits(self) -> None:
        unbounded = self._graph.subgraph(self._graph.nodes - self._loop_limits.keys())
        if not nx.is_directed_acyclic_graph(unbounded):
            loop = [source for source, *_ in nx.find_cycle(unbounded)]
            key = next((each for each in loop if each in self._decisions), loop[0])
            raise InputError(
                f"{self._name}:{self._shapes[key].line}: the loop {' > '.join([*loop, loop[0]])} has no bound. "
                f"Add a way out, such as: {key} -->|after 3 attempts| X[Hand over]"
            )
