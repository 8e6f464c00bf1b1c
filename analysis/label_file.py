"""Reading a user's own labels from a CSV file, however a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

from sagebench.analysis.label_sheet import CONTEXT_COLUMNS, NOT_SHOWN
from sagebench.engine.errors import InputError, suggest
from sagebench.engine.procedure.scenario import Fact, Scenario, Value, spell
from sagebench.engine.store.records import GRADES
from sagebench.engine.textfile import read_text

MAX_BYTES = 100_000_000
GRADE_VALUES = (3, 6, 9)

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 20
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NULL_WORDS = (NOT_SHOWN.replace(" ", ""), "null")
# Excel rewrites true and false in the language that it is set to.
_TRUTHS = dict.fromkeys(("yes", "y", "1", "wahr", "vrai", "verdadero", "vero", "waar"), True) | dict.fromkeys(
    ("no", "n", "0", "falsch", "faux", "falso", "onwaar"), False
)
_TWO_READINGS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")

Turn = tuple[str, int]
Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Sheet:
    """Rows by their number in a spreadsheet, with cells by their column's folded name."""

    path: Path
    headers: dict[str, str]  # folded -> as written
    rows: dict[int, dict[str, str]]


@dataclass
class OwnLabels:
    labels: dict[tuple[Turn, str], Value | None]  # None: the customer has not shown it
    grades: dict[tuple[Turn, str], int]
    ignored_columns: list[str]


def read_sheet(path: Path) -> Sheet:
    text = _text_of(path)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    delimiter, header_number = _find_header(text, path)
    rows: list[list[str]] = []
    try:
        rows.extend(
            _rows(text, delimiter, strict=True)
        )  # or a quote left open would swallow the rows below it
    except csv.Error:
        raise InputError(f"{path}, row {len(rows) + 1}: a quote is not closed where its cell ends.") from None
    header = rows[header_number - 1]
    names = [_fold(cell) for cell in header]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InputError(f"{path} has the column {header[names.index(twice)]!r} twice.")
    body = {
        number: _cells(names, row, f"{path}, row {number}")
        for number, row in enumerate(rows, 1)
        if number > header_number and any(row) and not _is_header(row)
    }
    return Sheet(path, {name: cell for name, cell in zip(names, header, strict=True) if name}, body)


def dialogue_ids(sheet: Sheet) -> set[str]:
    return {cells["dialogueid"] for cells in sheet.rows.values()}


def read_labels(sheet: Sheet, scenarios: Mapping[str, Scenario], judged: Mapping[Turn, str]) -> OwnLabels:
    """`judged` gives the scenario of each turn that has votes."""
    items = {_fold(name) for scenario in scenarios.values() for name in (*scenario.fields, *GRADES)}
    known = items | {"dialogueid", "turn", *map(_fold, CONTEXT_COLUMNS)}
    own = OwnLabels({}, {}, [written for name, written in sheet.headers.items() if name not in known])
    for number, cells in sheet.rows.items():
        given = {name: cell for name, cell in cells.items() if cell and name in items}
        if not given:
            continue
        try:
            turn = _turn(cells, judged)
            scenario = scenarios[judged[turn]]
            for name in GRADES:
                if cell := given.pop(_fold(name), None):
                    _keep(own.grades, (turn, name), _grade(name, cell))
            for name, fact in scenario.fields.items():
                if cell := given.pop(_fold(name), None):
                    _keep(own.labels, (turn, name), _label(fact, cell))
            if given:
                raise InputError(f"{scenario.id} has no field {sheet.headers[next(iter(given))]!r}.")
        except InputError as error:
            raise InputError(f"{sheet.path}, row {number}: {error}") from None
    if not (own.labels or own.grades):
        raise InputError(
            f"{sheet.path} has no label and no grade. Fill in the columns named after the fields."
        )
    return own


def _text_of(path: Path) -> str:
    if path.is_file():
        try:
            with path.open("rb") as file:
                start = file.read(4)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        if start in _WORKBOOK_MARKS:
            raise InputError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    return read_text(path, MAX_BYTES)


def _find_header(text: str, path: Path) -> tuple[str, int]:
    """The delimiter, and the number of the header's row."""
    for delimiter in _DELIMITERS:
        for number, row in enumerate(islice(_rows(text, delimiter, strict=False), _ROWS_ABOVE_HEADER), 1):
            if _is_header(row):
                return delimiter, number
    raise InputError(
        f"{path} has no header with the columns dialogue_id and turn. `sagebench labels sample` writes one."
    )


def _is_header(row: list[str]) -> bool:
    return {"dialogueid", "turn"} <= set(map(_fold, row))


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ([cell.strip() for cell in row] for row in reader)


def _cells(names: list[str], row: list[str], where: str) -> dict[str, str]:
    if any(row[len(names) :]):
        raise InputError(f"{where}: it has more cells than the header. Put text with a separator in quotes.")
    return dict.fromkeys(names, "") | dict(zip(names, row, strict=False))


def _fold(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff\u200b]", "", normalize("NFKC", name)).casefold()


def _whole_number(cell: str) -> int | None:
    match = re.fullmatch(r"'?\+?(\d{1,9})(?:[.,]0*)?(?:[eE]\+?0+)?", cell)
    return int(match[1]) if match else None


def _turn(cells: Mapping[str, str], judged: Mapping[Turn, str]) -> Turn:
    dialogue_id, number = cells["dialogueid"], _whole_number(cells["turn"])
    if number is None:
        raise InputError(f"the turn must be a whole number, not {cells['turn']!r}.")
    if (dialogue_id, number) in judged:
        return dialogue_id, number
    if others := sorted(turn for dialogue, turn in judged if dialogue == dialogue_id):
        raise InputError(f"turn {number} was not judged. The judged turns are {', '.join(map(str, others))}.")
    raise InputError(f"the run has no judged dialogue {dialogue_id!r}.")


def _grade(name: str, cell: str) -> int:
    grade = _whole_number(cell)
    if grade is None or grade not in GRADE_VALUES:
        raise InputError(f"{name} must be 3, 6 or 9, not {cell!r}.")
    return grade


def _label(fact: Fact, cell: str) -> Value | None:
    if fact.numeric and _TWO_READINGS.fullmatch(cell):
        raise InputError(f"{fact.name}: {cell} could be thousands or decimals. Write it as 1234 or 1.2340.")
    spellings = [cell, normalize("NFKC", cell), cell.removeprefix("'"), cell.replace(",", ".")]
    if (whole := _whole_number(cell)) is not None:
        spellings.append(str(whole))
    if cell.casefold() in _TRUTHS:
        spellings.append(spell(_TRUTHS[cell.casefold()]))
    for spelling in spellings:
        if (value := fact.read(spelling)) is not None:
            return value
    if _fold(cell) in _NULL_WORDS:
        return None
    hint = suggest(cell, [*map(spell, fact.values), NOT_SHOWN]) if fact.values else "It takes a number."
    raise InputError(f"{fact.name} has no value {cell!r}. {hint}")


def _keep(found: dict[tuple[Turn, str], Kept], key: tuple[Turn, str], value: Kept) -> None:
    if found.setdefault(key, value) != value:
        raise InputError(f"an earlier row gives this turn another {key[1]}.")
