"""Printing the rows of a query."""

import sys
from collections.abc import Iterable, Sequence
from itertools import islice

from rich.cells import cell_len

from sagebench.analysis.figures import UNKNOWN
from sagebench.analysis.output import Rows, as_text, csv_lines, json_array
from sagebench.cli import terminal
from sagebench.cli.options import RowFormat

TABLE_ROWS = 500
_FOLDED_WIDTH = 24  # the least that a column of long text is squeezed to


def print_rows(result: Rows, form: RowFormat) -> None:
    if form is RowFormat.table:
        _print_table(result)
    else:
        print_data(csv_lines(result) if form is RowFormat.csv else json_array(result))


def print_data(chunks: Iterable[str]) -> None:
    """A pipe gets the text exactly; a terminal gets it with its control characters spelled out."""
    sys.stdout.writelines(map(terminal.plain, chunks) if sys.stdout.isatty() else chunks)


def _print_table(result: Rows) -> None:
    rows = list(islice(result.rows, TABLE_ROWS))
    cells = [[_show(cell) for cell in row] for row in rows]
    if rows and _least_width([result.columns, *cells]) > terminal.out.width:
        for number, row in enumerate(cells, 1):
            terminal.print_table((f"row {number}", ""), zip(result.columns, row, strict=True))
            terminal.say()
    else:
        numeric = {
            name for row in rows for name, cell in zip(result.columns, row, strict=True) if _is_number(cell)
        }
        terminal.print_table(result.columns, cells, right=numeric)
    if next(result.rows, None) is not None:
        terminal.note(f"These are the first {TABLE_ROWS} rows. --format csv and --format json give them all.")


def _least_width(rows: Sequence[Sequence[str]]) -> int:
    return sum(min(max(map(cell_len, column)), _FOLDED_WIDTH) + 2 for column in zip(*rows, strict=True))


def _is_number(cell: object) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _show(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.2g}" if 1e-12 < abs(cell) < 0.001 else f"{cell:z.3f}"
    return UNKNOWN if cell is None else as_text(cell)
