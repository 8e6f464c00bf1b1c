"""The procedure in words, from the same graph that gives the reference."""

import re
from collections.abc import Iterable
from functools import lru_cache

from sagebench.engine.procedure.scenario import Branch, Fact, Node, Scenario, Test, Value, fold, spell

_COMPARISONS = {"gt": "is above", "ge": "is at least", "lt": "is below", "le": "is at most"}


def describe_procedure(scenario: Scenario) -> str:
    steps = [f"Start at {scenario.start}.", *map(_describe_node, scenario.nodes.values())]
    return "\n\n".join(steps)


def describe_actions(scenario: Scenario) -> str:
    return "\n".join(f"- {name}: {text}" if text else f"- {name}" for name, text in scenario.actions.items())


def describe_facts(facts: Iterable[Fact], *, defaults: bool = False) -> str:
    lines = []
    for fact in facts:
        line = f"- {fact.name} ({_kind(fact)})" + (f": {fact.meaning}" if fact.meaning else ".")
        if defaults and fact.default is not None:
            line += f" Default: {spell(fact.default)}."
        lines.append(line)
    return "\n".join(lines)


def describe_condition(branch: Branch) -> str:
    return "otherwise" if branch.otherwise else " and ".join(map(_describe_test, branch.when))


@lru_cache(1024)
def words(name: str) -> str:
    """An identifier as plain words: `hasInsurance` becomes `has insurance`."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.sub(r"[_+]", " ", spaced).lower().split())


def gloss(fact: Fact, value: Value) -> str:
    """What the fact's meaning says of one value, where it is written as `Value: text` or `true if text`."""
    if fact.type != "choice":
        return ""
    glosses = _glosses(fact.meaning, tuple(map(spell, fact.values)))
    text = glosses.get(fold(value), "")
    if value is False and "true" in glosses and len(text.split()) < 4:  # as in "false if not"
        return f"it is not so that {glosses['true']}"
    return text


def describe_value(fact: Fact, value: Value) -> str:
    """One fact in plain words, for where the scenario has no brief or phrase for it."""
    if isinstance(value, bool):
        said = "yes" if value else "no"
    else:
        said = words(spell(value)) if fact.type == "choice" else spell(value)
    meaning = gloss(fact, value) or (fact.meaning.rstrip(".") if fact.type != "list" else "")
    return f"{words(fact.name).capitalize()}: {said}" + (f" ({meaning})." if meaning else ".")


def _kind(fact: Fact) -> str:
    if fact.type == "choice":
        return " | ".join(map(spell, fact.values))
    return {"int": "a whole number", "float": "a number", "text": "text", "list": "a list"}[fact.type]


def _describe_node(node: Node) -> str:
    heading = f"{node.name} ({node.title})" if node.title else node.name
    lines = [f"{heading}: {node.about}".strip()]
    for branch in sorted(node.branches, key=lambda branch: branch.otherwise):
        steps = [f"set {name} to {spell(value)}" for name, value in branch.outputs.items()]
        steps.append(f"go to {branch.to}" if branch.to is not None else f"take action {branch.action}")
        lead = (
            "Otherwise"
            if branch.otherwise
            else f"If {describe_condition(branch)}"
            if branch.when
            else "Always"
        )
        lines.append(f"- {lead}: {', then '.join(steps)}.")
    return "\n".join(lines)


def _describe_test(test: Test) -> str:
    parts = []
    if test.one_of is not None:
        listed = [spell(value) for value in test.one_of]
        parts.append(f"is {listed[0]}" if len(listed) == 1 else f"is one of ({', '.join(listed)})")
    parts += [f"is not {spell(value)}" for value in test.none_of]
    parts += [f"{_COMPARISONS[name]} {spell(bound)}" for name, bound in test.bounds]
    return " and ".join(f"{test.fact} {part}" for part in parts or ["is known"])


@lru_cache(1024)
def _glosses(meaning: str, names: tuple[str, ...]) -> dict[str, str]:
    pieces = re.split(
        rf"(?:^|(?<=[.;] ))({'|'.join(map(re.escape, names))})(?::| if| once| when| until) ", meaning
    )
    return {fold(name): text.strip(" .;") for name, text in zip(pieces[1::2], pieces[2::2], strict=True)}
