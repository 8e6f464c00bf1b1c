"""From a scenario file to a Scenario: every name and value is resolved here, or reported with its line."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from sagebench.engine.document import Document, Location, refusal
from sagebench.engine.errors import suggest
from sagebench.engine.procedure import schema
from sagebench.engine.procedure.scenario import (
    COMPARISONS,
    Branch,
    Fact,
    Intent,
    Node,
    Scenario,
    Test,
    Value,
    by_folded_name,
    fold,
)

_OPERATORS = ("eq", "ne", "in", "not_in", *COMPARISONS)
_YES_NO = {"yes": True, "no": False}
T = TypeVar("T")


def build_scenario(document: Document) -> Scenario:
    """Resolves names and values. `check.check_procedure` then looks at the graph as a whole."""
    return _Builder(document).build()


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._file = document.validate(schema.ScenarioFile)
        self._problems: list[str] = []
        self._facts: dict[str, Fact] = {}
        self._outputs: dict[str, Fact] = {}

    def build(self) -> Scenario:
        file = self._file
        fields = {name: self._field(name, section) for name, section in file.fields.items()}
        variables = {name: self._variable(name, section) for name, section in file.variables.items()}
        self._facts = fields | variables
        self._outputs = self._declared_outputs()
        self._distinct("fields", [*file.fields, *file.variables])
        self._distinct("nodes", file.nodes)
        self._distinct("actions", file.actions)
        self._distinct("outputs", ["Action", *self._outputs])
        if self._problems:  # tests against broken facts would only repeat these
            raise refusal(self._problems)
        scenario = Scenario(
            id=file.id,
            title=file.title or file.id,
            about=file.about,
            fields=fields,
            variables=variables,
            outputs=self._outputs,
            start=self._name(("start",), file.start, file.nodes, "node") or "",
            nodes={name: self._node(name, section) for name, section in file.nodes.items()},
            actions={name: text or "" for name, text in file.actions.items()},
            intents={name: self._intent(name, section) for name, section in file.intents.items()},
            source=self._document.data,
        )
        if self._problems:
            raise refusal(self._problems)
        return scenario

    def _report(self, at: Location, message: str) -> None:
        self._problems.append(self._document.problem(at, message))

    def _distinct(self, section: str, names: Iterable[str]) -> None:
        seen: dict[str, str] = {}
        for name in names:
            if fold(name) in seen:
                self._report((section, name), f"the name {name!r} is already taken by {seen[fold(name)]!r}.")
            seen[fold(name)] = name

    def _name(self, at: Location, given: str, known: Mapping[str, T], kind: str) -> str | None:
        name = given if given in known else by_folded_name(known).get(fold(given))
        if name is None:
            self._report(at, f"unknown {kind} {given!r}. {suggest(given, known)}")
        return name

    def _fact(self, at: Location, name: str, section: schema.FactSection) -> Fact:
        if (section.values is None) == (section.type is None):
            self._report(at, f"{name} needs either 'values' or 'type'.")
        values = self._choices(at, section.values or [])
        fact = Fact(name, section.type or "choice", values, section.meaning)
        if not fact.numeric and (section.min, section.max, section.precision) != (None, None, None):
            self._report(at, f"{name}: 'min', 'max' and 'precision' are for the types int and float.")
        if section.min is not None and section.max is not None and section.min > section.max:
            self._report(at, f"{name}: 'min' is above 'max'.")
        precision = 0 if fact.type == "int" else section.precision
        return replace(fact, min=section.min, max=section.max, precision=precision)

    def _choices(self, at: Location, given: list[Any]) -> tuple[Value, ...]:
        at = (*at, "values")
        if any(not isinstance(value, bool | int | float | str) for value in given):
            self._report(at, "each value must be a word, a number, true or false.")
            return ()
        if len({fold(value) for value in given}) < len(given) or len(set(given)) < len(given):
            self._report(at, "a value is listed twice (letter case does not tell values apart).")
        return tuple(given)

    def _field(self, name: str, section: schema.FieldSection) -> Fact:
        at = ("fields", name)
        fact = self._fact(at, name, section)
        if fact.type in ("text", "list"):
            self._report(at, f"{name}: judges cannot vote on a {fact.type}. Give 'values', int or float.")
            return fact
        briefs = self._per_value((*at, "briefs"), fact, section.briefs)
        return replace(
            fact,
            default=self._optional_value((*at, "default"), fact, section.default),
            tone=section.tone,
            briefs={value: " ".join(texts) for value, texts in briefs.items()},
            phrases=self._per_value((*at, "phrases"), fact, section.phrases),
        )

    def _per_value(self, at: Location, fact: Fact, given: Any) -> dict[str, tuple[str, ...]]:
        if given is None:
            return {}
        if isinstance(given, dict) == fact.numeric:
            shape = "text with {value} in it" if fact.numeric else "a mapping from each value to its text"
            self._report(at, f"{fact.name}: '{at[-1]}' must be {shape}.")
            return {}
        texts: dict[str, tuple[str, ...]] = {}
        for key, entry in ({"": given} if fact.numeric else given).items():
            entries = _listed(entry)
            if not entries or not all(isinstance(text, str) and text for text in entries):
                self._report((*at, key), f"{fact.name}: expected text. Put quotes around text with a colon.")
            elif fact.numeric and not all("{value}" in text for text in entries):
                self._report(at, f"{fact.name}: each text needs {{value}}, where the number goes.")
            else:
                texts["" if fact.numeric else fold(self._value((*at, key), fact, key))] = tuple(entries)
        return texts

    def _variable(self, name: str, section: schema.VariableSection) -> Fact:
        at = ("variables", name)
        fact = self._fact(at, name, section)
        return replace(
            fact,
            usual=self._optional_value((*at, "usual"), fact, section.usual),
            examples=tuple(section.examples),
            customer_knows=section.customer_knows,
        )

    def _declared_outputs(self) -> dict[str, Fact]:
        """The `outputs` section, or without one, whatever the branches set."""
        assigned: dict[str, dict[str, Any]] = {}
        for node in self._file.nodes.values():
            for branch in node.branches:
                for name, value in branch.outputs.items():
                    assigned.setdefault(name, {})[fold(value)] = value
        outputs = {}
        for name, section in (self._file.outputs or dict.fromkeys(assigned, schema.OutputSection())).items():
            values = section.values or list(assigned.get(name, {}).values())
            outputs[name] = Fact(name, "choice", self._choices(("outputs", name), values), section.meaning)
        return outputs

    def _optional_value(self, at: Location, fact: Fact, given: Any) -> Value | None:
        return None if given is None else self._value(at, fact, given)

    def _value(self, at: Location, fact: Fact, given: Any) -> Value:
        value = fact.read(given)
        if value is None and fold(given) in _YES_NO:
            value = fact.read(_YES_NO[fold(given)])
        if value is not None:
            return value
        self._report(at, fact.complaint(given))
        return ""

    def _tests(self, at: Location, given: Mapping[str, Any]) -> tuple[Test, ...]:
        tests = []
        for key, demand in given.items():
            if name := self._name((*at, key), key, self._facts, "field or variable"):
                tests.append(self._test((*at, key), self._facts[name], demand))
        return tuple(tests)

    def _test(self, at: Location, fact: Fact, demand: Any) -> Test:
        test = Test(fact.name)
        if fact.type == "list":
            self._report(at, f"{fact.name} is a list, which cannot be tested.")
            return test
        for operator, operand in (demand if isinstance(demand, dict) else {"in": demand}).items():
            if operator not in _OPERATORS:
                self._report(at, f"unknown test {operator!r}. {suggest(operator, _OPERATORS)}")
            elif operator in COMPARISONS:
                bound = replace(fact, type="float").read(operand)
                ordered = fact.numeric or (fact.values and all(type(v) in (int, float) for v in fact.values))
                if ordered and isinstance(bound, int | float):
                    test = replace(test, bounds=(*test.bounds, (operator, bound)))
                else:
                    self._report(at, f"'{operator}' compares numbers, not {fact.name} with {operand!r}.")
            else:
                values = tuple(self._value(at, fact, value) for value in _listed(operand))
                if operator in ("ne", "not_in"):
                    test = replace(test, none_of=test.none_of + values)
                else:
                    test = replace(test, one_of=tuple(v for v in values if v in (test.one_of or values)))
        return test

    def _node(self, name: str, section: schema.NodeSection) -> Node:
        at = ("nodes", name)
        if (section.next is None) == (not section.branches):
            self._report(at, f"{name} needs either 'next' or 'branches'.")
        if sum(branch.otherwise for branch in section.branches) > 1:
            self._report(at, f"{name} has more than one 'otherwise' branch.")
        branches = [self._branch((*at, "branches", i), branch) for i, branch in enumerate(section.branches)]
        if section.next is not None:
            branches = [Branch(to=self._name((*at, "next"), section.next, self._file.nodes, "node"))]
        return Node(name, section.title, section.about, tuple(branches))

    def _branch(self, at: Location, section: schema.BranchSection) -> Branch:
        if (section.to is None) == (section.action is None):
            self._report(at, "a branch needs either 'to' or 'action'.")
        if section.otherwise and section.when:
            self._report(at, "an 'otherwise' branch cannot have 'when'.")
        outputs = {}
        for key, value in section.outputs.items():
            if name := self._name((*at, "outputs"), key, self._outputs, "output"):
                outputs[name] = self._value((*at, "outputs"), self._outputs[name], value)
        to, action = section.to, section.action
        return Branch(
            when=self._tests((*at, "when"), section.when or {}),
            otherwise=section.otherwise,
            to=None if to is None else self._name((*at, "to"), to, self._file.nodes, "node"),
            action=None
            if action is None
            else self._name((*at, "action"), action, self._file.actions, "action"),
            outputs=outputs,
        )

    def _intent(self, name: str, section: schema.IntentSection) -> Intent:
        requires = self._tests(("intents", name, "requires"), section.requires)
        return Intent(name, section.intensity, section.about, requires)
