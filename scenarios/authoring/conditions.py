"""Conditions as people write them in a table's cells and on a flowchart's arrows."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, TypeVar

from sagebench.engine.procedure.scenario import Fact, Test
from sagebench.engine.values import Value, fold
from sagebench.scenarios.authoring.writing import identifier

Place = TypeVar("Place")

OTHER = "other"  # added to a fact's values when the named ones cannot be the only ones
MAX_DECIMALS = 6

_ANY = {"", "-", "--", "\u2013", "\u2014", "*", "any", "(any)", "任意", "不限"}
_OTHERWISE = {"otherwise", "else", "否则"}
_YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "是", "✓", "✔"), True),
    **dict.fromkeys(("no", "n", "false", "否", "✗", "✘"), False),
}
_NUMBER_PATTERN = r"[$€£¥]? ?([-+]?(?:\d[\d.,']*\d|\d|\.\d+)) ?[%$€£]?"
_SIGNS = {
    "ge": r">=|=>|≥|at least|from",
    "le": r"<=|=<|≤|at most|up to",
    "ne": r"!=|<>|≠|not",
    "gt": r">|over|above|more than",
    "lt": r"<|under|below|less than",
    "eq": r"==?",
}
_COMPARISONS = [
    *((name, re.compile(rf"(?:{signs}) ?{_NUMBER_PATTERN}")) for name, signs in _SIGNS.items()),
    ("ge", re.compile(rf"{_NUMBER_PATTERN} ?(?:\+|or more)")),
    ("le", re.compile(rf"{_NUMBER_PATTERN} ?or (?:less|fewer)")),
]
_RANGE = re.compile(
    rf"(?:between |from )?([\[(])?{_NUMBER_PATTERN} ?(?:-|\u2013|\u2014|~|\.\.|to|and) ?{_NUMBER_PATTERN}([\])])?"
)
_NUMBER = re.compile(_NUMBER_PATTERN)
_LIST = re.compile(r" ?(?:[;|、\n]|(?<!\d),|,(?!\d)| or ) ?", re.IGNORECASE)
_NEGATION = re.compile(r"(!=|<>|≠|not |except ) ?(.+)", re.IGNORECASE | re.DOTALL)


class BadCell(Exception):
    pass


@dataclass
class Column:
    """One fact, and the test in each of its cells, keyed by row or arrow. A cell that means "any" has no test."""

    heading: str
    fact: Fact
    tests: dict[Any, Test] = field(default_factory=dict)
    problems: dict[Any, str] = field(default_factory=dict)


def tidy(text: str) -> str:
    """Normalises spaces and full-width characters, and drops invisible ones. Line breaks stay: they separate values."""
    text = "".join(sign for sign in unicodedata.normalize("NFKC", text) if unicodedata.category(sign) != "Cf")
    lines = (" ".join(line.replace("\u2212", "-").split()) for line in text.splitlines())
    return "\n".join(filter(None, lines))


def as_written(text: str) -> str:
    """Puts a text on one line and changes nothing else. For texts that are shown, not parsed."""
    return " ".join(re.sub("[\u200b\ufeff]", "", text).split())


def is_any(text: str) -> bool:
    return fold(text) in _ANY


def is_otherwise(text: str) -> bool:
    return fold(text) in _OTHERWISE


def yes_or_no(text: str) -> bool | None:
    return _YES_NO.get(fold(text).rstrip("."))


def plain_value(text: str) -> Value:
    """A number if it is plain_values one; `007` is a code."""
    if not re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d{1,6})?", text):
        return text
    return _as_number(Decimal(text))


def number_test(text: str) -> Test | None:
    """None if the text is no number, list of numbers, comparison or range."""
    text = text.lower()
    if found := _RANGE.fullmatch(text):
        low, high = _number(found[2]), _number(found[3])
        if low > high:
            raise BadCell("the range runs backwards. Did a spreadsheet turn it into a date?")
        return Test(
            "", bounds=(("gt" if found[1] == "(" else "ge", low), ("lt" if found[4] == ")" else "le", high))
        )
    listed = [_NUMBER.fullmatch(part) for part in _LIST.split(text)]
    if all(listed):
        return Test("", one_of=tuple(_number(found[1]) for found in listed if found))
    test = Test("")
    for part in re.split(r" ?(?: and |&&?|, |\n) ?", text):
        matches = ((name, found) for name, pattern in _COMPARISONS if (found := pattern.fullmatch(part)))
        if (match := next(matches, None)) is None:
            return None
        name, number = match[0], _number(match[1][1])
        if name == "eq":
            test = replace(test, one_of=(number,))
        elif name == "ne":
            test = replace(test, none_of=(*test.none_of, number))
        else:
            test = replace(test, bounds=(*test.bounds, (name, number)))
    return test


def read_column(heading: str, cells: Mapping[Place, str], within: Test | None = None) -> Column:
    """`within` is a range given in the heading, as in `Rating (1-5)`."""
    name = identifier(heading)
    cells = {place: text for place, text in cells.items() if not is_any(text)}
    column = Column(heading, Fact(name, "choice"))
    for place, text in cells.items():
        try:
            if test := number_test(text):
                column.tests[place] = replace(test, fact=name)
        except BadCell as problem:
            column.problems[place] = f"{text!r}: {problem}"
    compares = any(test.bounds or test.none_of for test in column.tests.values())
    if within or compares or any(text[0] in "<>≤≥" and text[:2] != "<>" for text in cells.values()):
        for place in cells.keys() - column.tests.keys() - column.problems.keys():
            column.problems[place] = (
                f"{cells[place]!r} is no number or range, though this is a column of numbers. "
                "Write it like 5, >= 100 or 10-20, with any unit in the heading. Leave it blank for any."
            )
        column.fact = _numeric_fact(name, column.tests.values(), within)
    elif all(yes_or_no(text) is not None for text in cells.values()):
        column.fact = Fact(name, "choice", (True, False))
        column.tests = {place: Test(name, (bool(yes_or_no(text)),)) for place, text in cells.items()}
    else:
        _read_choices(column, cells)
    return column


def demand(test: Test) -> Any:
    """The test as a scenario file writes it."""

    def one_or_all(values: tuple[Value, ...]) -> Any:
        return values[0] if len(values) == 1 else list(values)

    parts: dict[str, Any] = dict(test.bounds)
    if test.none_of:
        parts["ne" if len(test.none_of) == 1 else "not_in"] = one_or_all(test.none_of)
    if test.one_of is None:
        return parts
    return parts | {"in": list(test.one_of)} if parts else one_or_all(test.one_of)


def _as_number(exact: Decimal) -> int | float:
    return int(exact) if exact == exact.to_integral_value() else float(exact)


def _number(text: str) -> int | float:
    text = text.replace("'", "")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", text):
        whole, decimal = re.sub("[.,]", "", text), text.replace(",", ".")
        raise BadCell(f"{text} means different numbers in different countries. Write {whole} or {decimal}0.")
    for group, point in (",.", ".,"):
        if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{point}]\d+)?", text):
            text = text.replace(group, "")
    if not re.fullmatch(rf"[-+]?\d{{0,15}}([.,]\d{{1,{MAX_DECIMALS}}})?", text):
        raise BadCell("this is no usable number. In a list, put a space after each comma.")
    return _as_number(Decimal(text.replace(",", ".")))


def _numeric_fact(name: str, tests: Iterable[Test], within: Test | None) -> Fact:
    numbers = [
        float(number)
        for test in (*tests, *filter(None, [within]))
        for number in (*(test.one_of or ()), *test.none_of, *(bound for _, bound in test.bounds))
    ]
    decimals = max((len(f"{number:f}".rstrip("0").partition(".")[2]) for number in numbers), default=0)
    limits = dict(within.bounds) if within else {}
    low = limits.get("ge", 0 if min(numbers, default=0) >= 0 else None)
    return Fact(name, "float" if decimals else "int", min=low, max=limits.get("le"), precision=decimals)


def _read_choices(column: Column, cells: Mapping[Place, str]) -> None:
    name = column.fact.name
    values: dict[str, Value] = {}

    def listed(text: str) -> list[Value]:
        return [plain_value(value) for part in _LIST.split(text) if (value := part.rstrip(".。"))]

    def named(text: str) -> tuple[Value, ...]:
        return tuple(dict.fromkeys(values.setdefault(fold(value), value) for value in listed(text)))

    negated = {place: found for place, text in cells.items() if (found := _NEGATION.fullmatch(text))}
    column.tests = {place: Test(name, named(text)) for place, text in cells.items() if place not in negated}
    plain_values = set(values)
    for place, found in negated.items():
        # "not Gold" is a negation if the column also has Gold and another value. Otherwise it is itself a value,
        # as "not received" is.
        literal = fold(found[1]) == "not" and not set(map(fold, listed(found[2]))) < plain_values
        column.tests[place] = Test(name, named(found[0])) if literal else Test(name, none_of=named(found[2]))
    if len(values) == 1 or any(len(test.none_of) == len(values) for test in column.tests.values()):
        values.setdefault(OTHER, OTHER)
    column.fact = Fact(name, "choice", tuple(values.values()))
    for place, text in cells.items():
        if not listed(text):
            column.problems[place] = f"{text!r} is no value. Leave the cell blank for any."
        elif re.fullmatch(r"\d+,\d+", text):
            column.problems[place] = (
                f"{text!r} may be one number or a list. Write a point, or a space after the comma."
            )
