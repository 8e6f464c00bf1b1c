"""A decision table as a scenario: a row is a rule, with a column for each condition and one for the action."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sagebench.engine.errors import InputError, suggest
from sagebench.engine.files.document import MAX_BYTES, refusal
from sagebench.engine.files.tables import Table, read_tables
from sagebench.engine.values import Value, fold
from sagebench.scenarios.authoring import conditions
from sagebench.scenarios.authoring.conditions import Column, is_any, is_otherwise, tidy
from sagebench.scenarios.authoring.decision_tree import Conclusion, DecisionTree
from sagebench.scenarios.authoring.importing import Heading, Imported, Options, assign_roles, fact_sections

MAX_ROWS = 1_000
MAX_COLUMNS = 50
MAX_CELL = 2_000  # characters

_ACTIONS = ("action", "actions", "decision", "outcome", "result", "then", "操作", "动作", "处理", "处理方式")
_MEANINGS = {"action_description", "action_meaning", "操作说明"}
_REMARKS = {"", "id", "no", "nr", "row", "rule", "rule_id", "note", "notes", "comment", "comments", "remarks"}
_REMARKS |= {"description", "序号", "备注"}


def import_table(path: Path, options: Options) -> Imported:
    table = _chosen_table(path, options)
    if len(table.rows) > MAX_ROWS or len(table.header) > MAX_COLUMNS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS} columns.")
    for number, cells in ((table.header_number, table.header), *((r.number, r.cells) for r in table.rows)):
        if max(map(len, cells)) > MAX_CELL:
            raise InputError(f"{path}:{number}: a cell is longer than the limit of {MAX_CELL:,} characters.")
    return _Rules(table, str(path), options).convert()


def _action_column(table: Table, options: Options) -> int | None:
    names = [Heading.read(text[:MAX_CELL]).name for text in table.header[: MAX_COLUMNS + 1]]
    wanted = [Heading.read(options.action).name] if options.action else _ACTIONS
    return next((names.index(name) for name in wanted if name in names), None)


def _chosen_table(path: Path, options: Options) -> Table:
    tables = read_tables(path, MAX_BYTES)
    if options.sheet is not None:
        names = [table.name for table in tables]
        tables = [table for table in tables if fold(table.name) == fold(options.sheet)]
        if not tables:
            raise InputError(f"{path} has no sheet {options.sheet!r}. {suggest(options.sheet, names)}")
    if not any(table.rows for table in tables):
        raise InputError(f"{path} holds no rules. A table needs a row of headings, and a row for each rule.")
    usable = [table for table in tables if table.rows and _action_column(table, options) is not None]
    if len(usable) > 1:
        raise InputError(
            f"{path} has several tables: {', '.join(t.name for t in usable)}. Pick one with --sheet."
        )
    if not usable:
        wanted, first = options.action or "Action", max(tables, key=lambda table: len(table.rows))
        raise InputError(
            f"{path}:{first.header_number}: no column is headed {wanted!r}. Name the one that holds the action "
            f"with --action. {suggest(wanted, filter(None, first.header))}"
        )
    return usable[0]


def _counts_from_one(column: Column) -> bool:
    """True for a column such as 1, 2, >= 3. It starts at 1, so the lack of a row for 0 is not a gap."""
    tests = column.tests.values()
    return (
        column.fact.type == "int"
        and column.fact.min == 0
        and not any(test.holds(0) for test in tests)
        and any(1 in (test.one_of or ()) or ("ge", 1) in test.bounds for test in tests)
    )


class _Rules:
    def __init__(self, table: Table, name: str, options: Options) -> None:
        self._table = table
        self._name = name
        self._first_match = options.first_match
        self._headings = headings = [Heading.read(text) for text in table.header]
        assign_roles(headings, options, "column")
        headings[_action_column(table, options) or 0].role = "action"
        seen = set()
        for heading, written in zip(headings, table.header, strict=True):
            if heading.role is None:
                remark = "ignore" if heading.name in _REMARKS else "field"
                heading.role = "meaning" if heading.name in _MEANINGS else remark
            if heading.role != "ignore" and (heading.name in seen or not heading.name):
                self._raise_if_any(
                    [(table.header_number, f"the column {written!r} needs a heading of its own.")]
                )
            seen.add(heading.name)
        # Exports of long tables repeat the headings on each page.
        self._rows = {
            row.number: [
                tidy(cell) if heading.role in ("field", "record") else conditions.as_written(cell)
                for heading, cell in zip(headings, row.cells, strict=True)
            ]
            for row in table.rows
            if list(map(fold, row.cells)) != list(map(fold, table.header))
        }

    def convert(self) -> Imported:
        notes = []
        if ignored := [
            heading.text or "(no heading)" for heading in self._headings if heading.role == "ignore"
        ]:
            notes.append(f"Columns left out: {', '.join(ignored)}.")
        read = [index for index, heading in enumerate(self._headings) if heading.role != "ignore"]
        self._rows = {row: cells for row, cells in self._rows.items() if any(cells[index] for index in read)}
        outcomes, actions = self._outcomes()
        columns = self._conditions()
        stated = [row for row in outcomes if any(row in column.tests for column in columns)]
        fallbacks = [row for row in outcomes if row not in stated]
        tree = self._tree(columns, outcomes, stated, fallbacks)
        for row in sorted(outcomes.keys() - tree.deciding):
            if self._first_match or row in fallbacks:
                notes.append(f"Row {row} never applies: other rows come first.")
        nodes = tree.nodes()
        asked = {name for node in nodes.values() for branch in node["branches"] for name in branch["when"]}
        if unused := [column.heading for column in columns if column.fact.name not in asked]:
            notes.append(f"Columns that decide nothing: {', '.join(unused)}.")
        record = {heading.name for heading in self._headings if heading.role == "record"}
        data: dict[str, Any] = {
            **fact_sections((column for column in columns if column.fact.name in asked), record, self._name),
            "start": next(iter(nodes)),
            "nodes": nodes,
            "actions": actions if any(actions.values()) else list(actions),
        }
        return Imported(data, notes=notes)

    def _tree(
        self,
        columns: Sequence[Column],
        outcomes: dict[int, Conclusion],
        stated: list[int],
        fallbacks: list[int],
    ) -> DecisionTree:
        try:
            order = outcomes if self._first_match else (*stated, *fallbacks)
            tree = DecisionTree(columns, {row: outcomes[row] for row in order})
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from None
        self._raise_if_any((row, f"row {row} can never hold.") for row in tree.impossible)
        conflicts = [] if self._first_match else list(tree.conflicts(stated))
        if conflicts:
            row, message = conflicts[0]
            conflicts[0] = row, f"{message} If upper rows are meant to win, add --first-match."
        self._raise_if_any(
            [*conflicts, *tree.conflicts([] if self._first_match else fallbacks), *tree.gaps()]
        )
        if tree.decides_nothing:
            raise InputError(
                f"{self._name}: the table decides nothing, as all facts lead to the same action."
            )
        return tree

    def _cells(self, *roles: str) -> Iterable[tuple[Heading, dict[int, str]]]:
        for index, heading in enumerate(self._headings):
            if heading.role in roles:
                yield heading, {row: cells[index] for row, cells in self._rows.items()}

    def _outcomes(self) -> tuple[dict[int, Conclusion], dict[str, str]]:
        ((_, written),) = self._cells("action")
        self._raise_if_any(
            (row, f"row {row} has no action.") for row, text in written.items() if is_any(text)
        )
        spellings: dict[str, str] = {}
        names = {
            row: spellings.setdefault(fold(tidy(text)).rstrip("."), text) for row, text in written.items()
        }
        actions = dict.fromkeys(names.values(), "")
        for _, texts in self._cells("meaning"):
            for row, text in texts.items():
                actions[names[row]] = actions[names[row]] or text
        outcomes = {row: Conclusion(name) for row, name in names.items()}
        for heading, texts in self._cells("output"):
            values: dict[str, Value] = {}
            for row, text in texts.items():
                if not is_any(text):
                    value = conditions.plain_value(tidy(text))
                    output = heading.name, values.setdefault(fold(value), value)
                    outcomes[row] = replace(outcomes[row], outputs=(*outcomes[row].outputs, output))
        return outcomes, actions

    def _conditions(self) -> list[Column]:
        columns, problems, fallbacks = [], [], set()
        for heading, cells in self._cells("field", "record"):
            fallbacks |= {row for row, text in cells.items() if is_otherwise(text)}
            stated = {row: text for row, text in cells.items() if not is_otherwise(text)}
            column = conditions.read_column(heading.text, stated, heading.within)
            problems += [(row, f"{heading.text}: {problem}") for row, problem in column.problems.items()]
            if not heading.within and _counts_from_one(column) and not self._has_fallback():
                column.fact = replace(column.fact, min=1)
            columns.append(column)
        if not self._first_match:
            problems += [
                (row, "'otherwise' beside a condition needs --first-match, under which upper rows win.")
                for row in fallbacks
                if any(row in column.tests for column in columns)
            ]
        self._raise_if_any(problems)
        return columns

    def _has_fallback(self) -> bool:
        columns = [cells for _, cells in self._cells("field", "record")]
        return self._first_match or any(
            all(is_any(each[row]) or is_otherwise(each[row]) for each in columns) for row in self._rows
        )

    def _raise_if_any(self, problems: Iterable[tuple[int, str]]) -> None:
        if found := sorted(problems, key=lambda problem: problem[0]):
            raise refusal([f"{self._name}:{row}: {message}" for row, message in found])
