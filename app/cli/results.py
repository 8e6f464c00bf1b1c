"""The commands that read stored runs, and `sagebench sql`."""

import os
import sys
from typing import Annotated

import typer

from sagebench.cli.options import (
    PanelOption,
    RowFormat,
    RowFormatOption,
    RunArgument,
    WeightOption,
    named_numbers,
)


def register(app: typer.Typer) -> None:
    app.command()(summary)
    app.command()(sql)


def summary(run: RunArgument, weight: WeightOption = None, panel: PanelOption = None) -> None:
    """Print a run's leaderboard and its weakest nodes."""
    from sagebench.cli.summary import print_summary

    print_summary(run, weights=named_numbers("--weight", weight), panel=panel)


def sql(
    arguments: Annotated[
        list[str], typer.Argument(metavar="RUN... [QUERY]", help="One or more runs, then the query.")
    ],
    form: RowFormatOption = RowFormat.table,
    weight: WeightOption = None,
    panel: PanelOption = None,
) -> None:
    """Query runs with DuckDB's SQL.

    Without a query, it reads one from standard input, or on a terminal opens a shell.
    """
    from sagebench.analysis.connection import open_run
    from sagebench.analysis.query import explaining_errors, run_query
    from sagebench.cli.rows import print_rows

    runs, query = _runs_and_query(arguments)
    if query is None and not sys.stdin.isatty():
        query = sys.stdin.read().removeprefix("\ufeff")
    connection = open_run(*runs, weights=named_numbers("--weight", weight), panel=panel, needed_by=query)
    if query is None:
        from sagebench.cli.shell import run_shell

        run_shell(connection, form)
        return
    with explaining_errors():
        if result := run_query(connection, query):
            print_rows(result, form)


def _runs_and_query(arguments: list[str]) -> tuple[list[str], str | None]:
    *runs, last = arguments
    one_word = len(last.split()) == 1
    if not runs or os.path.isdir(os.path.expanduser(last)) or (one_word and "/" in last):
        return arguments, None
    return runs, last
