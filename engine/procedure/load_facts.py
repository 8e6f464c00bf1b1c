"""The fields, variables, details and outputs of a scenario file."""

from dataclasses import replace
from typing import Any

from sagebench.engine.files.document import Location, listed
from sagebench.engine.procedure import schema
from sagebench.engine.procedure.resolving import Resolver
from sagebench.engine.procedure.scenario import Fact
from sagebench.engine.values import Value, fold


class FactLoader:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._report = resolver.report

    def field(self, name: str, section: schema.FieldSection) -> Fact:
        at = ("fields", name)
        fact = self._fact(at, name, section)
        if fact.type in ("text", "list"):
            self._report(at, f"{name}: judges cannot vote on a {fact.type}. Give 'values', int or float.")
            return fact
        briefs = self._per_value((*at, "briefs"), fact, section.briefs)
        return replace(
            fact,
            default=self._resolver.optional_value((*at, "default"), fact, section.default),
            tone=section.tone,
            briefs={value: " ".join(texts) for value, texts in briefs.items()},
            phrases=self._per_value((*at, "phrases"), fact, section.phrases),
        )

    def variable(self, name: str, section: schema.VariableSection) -> Fact:
        at = ("variables", name)
        fact = self._generated(at, name, section)
        usual = self._resolver.optional_value((*at, "usual"), fact, section.usual)
        return replace(fact, usual=usual, customer_knows=section.customer_knows)

    def detail(self, name: str, section: schema.DetailSection) -> Fact:
        at = ("details", name)
        fact = self._generated(at, name, section)
        if fact.type == "list":
            self._report(at, f"{name}: a detail is one value, not a list.")
        elif fact.type == "text" and not (fact.pattern or fact.examples):
            self._report(at, f"{name} needs a 'pattern' or 'examples' to draw its values from.")
        return replace(fact, phrases=self._per_value((*at, "phrases"), fact, section.phrases))

    def outputs(self, file: schema.ScenarioFile) -> dict[str, Fact]:
        """The `outputs` section. If the file has none, the outputs are inferred from what the branches set."""
        assigned: dict[str, dict[str, Any]] = {}
        for node in file.nodes.values():
            for way in (*node.branches, *([node.attempts.used_up] if node.attempts else [])):
                for name, value in way.outputs.items():
                    assigned.setdefault(name, {})[fold(value)] = value
        outputs = {}
        for name, section in (file.outputs or dict.fromkeys(assigned, schema.OutputSection())).items():
            values = section.values or list(assigned.get(name, {}).values())
            outputs[name] = Fact(name, "choice", self._choices(("outputs", name), values), section.meaning)
        return outputs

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

    def _generated(self, at: Location, name: str, section: schema.GeneratedSection) -> Fact:
        if section.pattern and section.type is None and section.values is None:
            section = section.model_copy(update={"type": "text"})
        fact = self._fact(at, name, section)
        if section.pattern and (fact.type != "text" or not set("#?") & set(section.pattern)):
            self._report(
                (*at, "pattern"), f"{name}: a pattern is a text with # for each digit and ? for each letter."
            )
        return replace(fact, examples=tuple(section.examples), pattern=section.pattern)

    def _choices(self, at: Location, given: list[Any]) -> tuple[Value, ...]:
        at = (*at, "values")
        if any(not isinstance(value, bool | int | float | str) for value in given):
            self._report(at, "each value must be a word, a number, true or false.")
            return ()
        if len({fold(value) for value in given}) < len(given) or len(set(given)) < len(given):
            self._report(at, "a value is listed twice (letter case does not tell values apart).")
        return tuple(given)

    def _per_value(self, at: Location, fact: Fact, given: Any) -> dict[str, tuple[str, ...]]:
        if given is None:
            return {}
        keyed = fact.type == "choice"
        if isinstance(given, dict) != keyed:
            shape = "a mapping from each value to its text" if keyed else "text with {value} in it"
            self._report(at, f"{fact.name}: '{at[-1]}' must be {shape}.")
            return {}
        texts: dict[str, tuple[str, ...]] = {}
        for key, entry in (given if keyed else {"": given}).items():
            entries = listed(entry)
            if not entries or not all(isinstance(text, str) and text for text in entries):
                self._report((*at, key), f"{fact.name}: expected text. Put quotes around text with a colon.")
            elif not keyed and not all("{value}" in text for text in entries):
                self._report(at, f"{fact.name}: each text needs {{value}}, where the value goes.")
            else:
                texts[fold(self._resolver.value((*at, key), fact, key)) if keyed else ""] = tuple(entries)
        return texts
