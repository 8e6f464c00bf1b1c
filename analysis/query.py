"""Running SQL that a user wrote."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from sagebench.analysis.connection import VIEWS
from sagebench.analysis.output import Rows, fetch
from sagebench.engine.errors import InputError, suggest

_MISSING_TABLE = re.compile(r'Table with name "?(.+?)"? does not exist')
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
_STATUS_COLUMNS = (["Count"], ["Success"])


def run_query(connection: duckdb.DuckDBPyConnection, text: str) -> Rows | None:
    """Runs every statement, and returns the rows of the last one. None after a statement such as CREATE."""
    if _NOT_TEXT.search(text):
        raise InputError("The query is not UTF-8 text. Save it as UTF-8.")
    statements = connection.extract_statements(text)
    if not statements:
        raise InputError('The query is empty. Try "SELECT * FROM leaderboard", or "SHOW TABLES".')
    result = fetch(connection, text)
    if statements[-1].type != duckdb.StatementType.SELECT and result.columns in _STATUS_COLUMNS:
        return None
    return result


@contextmanager
def explaining_errors() -> Iterator[None]:
    """Turns DuckDB's errors into InputErrors. Read the rows inside this block too: they are computed lazily."""
    try:
        yield
    except duckdb.Error as error:
        if missing := _MISSING_TABLE.search(str(error)):
            raise InputError(f"There is no view named {missing[1]!r}. {suggest(missing[1], VIEWS)}") from None
        raise InputError(str(error).strip()) from None
