"""From a scenario file to a Scenario: every name and value is resolved here, or reported with its line."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sagebench.engine.errors import InputError
from sagebench.engine.files.document import Document, Location
from sagebench.engine.procedure import loops, schema
from sagebench.engine.procedure.graphless import with_graph
from sagebench.engine.procedure.load_facts import FactLoader
from sagebench.engine.procedure.resolving import Resolver
from sagebench.engine.procedure.scenario import LABELS_TOOL, Attempts, Branch, Intent, Node, Scenario, Tool
from sagebench.engine.values import fold

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def build_scenario(document: Document) -> Scenario:
    """Resolves names and values. `check.check_procedure` then looks at the graph as a whole."""
    return _Builder(with_graph(document)).build()


def stored_scenario(name: str, data: dict[str, Any]) -> Scenario:
    """Rebuilds a scenario from a run's stored copy. It was checked when the run began, so it is not checked again."""
    return build_scenario(Document(f"the stored scenario {name}", data))


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._file = file = document.validate(schema.ScenarioFile)
        self._resolver = resolver = Resolver(document)
        self._report = resolver.report
        load = FactLoader(resolver)
        self._fields = {name: load.field(name, section) for name, section in file.fields.items()}
        self._variables = {name: load.variable(name, section) for name, section in file.variables.items()}
        self._details = {name: load.detail(name, section) for name, section in file.details.items()}
        self._facts = self._fields | self._variables
        self._outputs = load.outputs(file)

    def build(self) -> Scenario:
        file, resolver = self._file, self._resolver
        resolver.distinct("fields", [*file.fields, *file.variables, *file.details])
        resolver.distinct("nodes", file.nodes)
        resolver.distinct("actions", file.actions)
        resolver.distinct("outputs", ["Action", *self._outputs])
        resolver.distinct("tools", [LABELS_TOOL, *file.tools])
        resolver.stop_on_problems()  # or every test of a broken fact would report the problem again
        start = resolver.name(("start",), file.start, file.nodes, "node") or ""
        tools = {name: self._tool(name, section) for name, section in file.tools.items()}
        nodes = {name: self._node(name, section) for name, section in file.nodes.items()}
        intents = {name: self._intent(name, section) for name, section in file.intents.items()}
        resolver.stop_on_problems()
        self._check_loops(nodes, tools)
        resolver.stop_on_problems()
        try:
            steps = loops.unroll(nodes, start)
        except InputError as error:
            raise InputError(self._document.problem(("nodes",), str(error))) from None
        return Scenario(
            id=file.id,
            title=file.title or file.id,
            about=file.about,
            fields=loops.with_attempts(self._fields, nodes),
            variables=loops.with_attempts(self._variables, nodes),
            details=loops.with_attempts(self._details, nodes),
            outputs=self._outputs,
            tools=tools,
            start=start,
            nodes=nodes,
            steps=steps,
            actions={name: text or "" for name, text in file.actions.items()},
            intents=intents,
            source=self._document.data,
            graphless=file.graphless,
        )

    def _tool(self, name: str, section: schema.ToolSection) -> Tool:
        at, sources = ("tools", name), self._facts | self._details
        for each in (name, *section.parameters):
            if not _TOOL_NAME.fullmatch(each):
                self._report(
                    at, f"{each!r}: providers take up to 64 of A-Z, a-z, 0-9, _ and - in such a name."
                )
        if len(set(map(fold, section.parameters))) < len(section.parameters):
            self._report(at, f"{name} has a parameter twice (letter case does not tell them apart).")
        if name in self._file.actions and section.optional:
            self._report(at, f"{name} is an action, so it cannot be optional.")
        parameters = {
            parameter: self._resolver.name((*at, "parameters"), source, sources, "detail, field or variable")
            or ""
            for parameter, source in section.parameters.items()
        }
        results = self._resolver.names((*at, "results"), section.results, self._variables, "variable")
        return Tool(name, section.about, parameters, results, section.optional)

    def _node(self, name: str, section: schema.NodeSection) -> Node:
        at = ("nodes", name)
        if (section.next is not None) + bool(section.branches) + (section.action is not None) != 1:
            self._report(at, f"{name} needs either 'next' or 'branches', or an 'action'.")
        if sum(branch.otherwise for branch in section.branches) > 1:
            self._report(at, f"{name} has more than one 'otherwise' branch.")
        branches = [self._branch((*at, "branches", i), branch) for i, branch in enumerate(section.branches)]
        if section.next is not None:
            branches = [Branch(to=self._resolver.name((*at, "next"), section.next, self._file.nodes, "node"))]
        elif section.action is not None:
            branches = [self._destination(at, schema.WaySection(action=section.action))]
        attempts = self._attempts((*at, "attempts"), section.attempts) if section.attempts else None
        tools = self._groups((*at, "tools"), section.tools)
        return Node(name, section.title, section.about, tuple(branches), tools, attempts)

    def _groups(self, at: Location, given: list[schema.GroupSection]) -> tuple[tuple[str, ...], ...]:
        groups = tuple(self._resolver.names(at, group.any_order, self._file.tools, "tool") for group in given)
        names = [name for group in groups for name in group]
        for name in dict.fromkeys(names):
            if names.count(name) > 1:
                self._report(at, f"{name} is listed twice. A second call needs a node of its own.")
            elif name in self._file.actions:
                self._report(
                    at, f"{name} is an action: it is called where a branch takes it, so no node lists it."
                )
            elif self._file.tools[name].optional:
                self._report(at, f"{name} is optional: it can be called anywhere, so no node lists it.")
        return groups

    def _attempts(self, at: Location, section: schema.AttemptsSection) -> Attempts:
        known = self._facts | self._details
        facts = self._resolver.names(
            (*at, "per_attempt"), section.per_attempt, known, "field, variable or detail"
        )
        return Attempts(section.max, facts, self._destination((*at, "used_up"), section.used_up))

    def _branch(self, at: Location, section: schema.BranchSection) -> Branch:
        if section.otherwise and section.when:
            self._report(at, "an 'otherwise' branch cannot have 'when'.")
        when = self._resolver.tests((*at, "when"), section.when or {}, self._facts)
        return replace(self._destination(at, section), when=when, otherwise=section.otherwise)

    def _destination(self, at: Location, section: schema.WaySection) -> Branch:
        resolver, file = self._resolver, self._file
        if (section.to is None) == (section.action is None):
            self._report(at, "a branch needs either 'to' or 'action'.")
        outputs = {}
        for key, value in section.outputs.items():
            if name := resolver.name((*at, "outputs"), key, self._outputs, "output"):
                outputs[name] = resolver.value((*at, "outputs"), self._outputs[name], value)
        to = None if section.to is None else resolver.name((*at, "to"), section.to, file.nodes, "node")
        if section.action is None:
            return Branch(to=to, outputs=outputs)
        return Branch(
            action=resolver.name((*at, "action"), section.action, file.actions, "action"), outputs=outputs
        )

    def _intent(self, name: str, section: schema.IntentSection) -> Intent:
        requires = self._resolver.tests(("intents", name, "requires"), section.requires, self._facts)
        return Intent(name, section.intensity, section.about, requires)

    def _check_loops(self, nodes: Mapping[str, Node], tools: Mapping[str, Tool]) -> None:
        bounded = {name: node.attempts for name, node in nodes.items() if node.attempts}
        loop_of = loops.loops(nodes) if bounded else {}
        owners: dict[str, str] = {}
        for name, attempts in bounded.items():
            at = ("nodes", name, "attempts")
            if name not in loop_of:
                self._report(at, f"{name} has 'attempts', but no branch leads back to it.")
                continue
            way, passed = attempts.used_up, {name}
            while way.to in bounded and way.to not in passed:
                passed.add(way.to)
                way = bounded[way.to].used_up
            if way.to == name:
                self._report((*at, "used_up"), f"the way out of {name} leads back to it.")
            outside = [node for node in nodes.values() if node.name not in loop_of[name]]
            for fact in attempts.facts:
                later = (loops.attempt_name(fact, attempt) for attempt in range(2, attempts.max + 1))
                if taken := next((each for each in later if each in self._facts | self._details), None):
                    self._report(at, f"the name {taken!r} is needed for an attempt's value of {fact}.")
                if owners.setdefault(fact, name) != name:
                    self._report(at, f"{fact} already has a value for each attempt at {owners[fact]}.")
                users = [node.name for node in outside if fact in _used_by(node, tools)]
                users += [
                    t.name
                    for t in tools.values()
                    if t.optional and fact in (*t.parameters.values(), *t.results)
                ]
                if users:
                    self._report(
                        at,
                        f"{fact} has a value for each attempt, so {users[0]}, outside the loop, cannot use it.",
                    )


def _used_by(node: Node, tools: Mapping[str, Tool]) -> Iterator[str]:
    yield from node.tested
    for name in (*(name for group in node.tools for name in group), *(way.action for way in node.ways_out)):
        if tool := tools.get(name or ""):
            yield from (*tool.parameters.values(), *tool.results)
