"""The interactive SQL shell."""

import re
import sqlite3
from contextlib import suppress

from sagebench.analysis.connection import VIEWS, Connection
from sagebench.analysis.query import explaining_errors, run_query
from sagebench.cli import terminal
from sagebench.cli.options import RowFormat
from sagebench.cli.rows import print_rows
from sagebench.engine.errors import InputError

_HELP = """End each statement with a semicolon, and leave with Ctrl-D.
SHOW TABLES lists the views, and DESCRIBE turns the columns of one."""
_LEAVE = {"exit", "quit", ".exit", ".quit", "\\q"}
# Other shells' commands need no semicolon, so they would silently become the start of the next statement.
_ASKS_FOR_HELP = re.compile(r"\s*([.\\?]|help\b)", re.IGNORECASE)


def run_shell(connection: Connection, form: RowFormat) -> None:
    _offer_history_and_completion()
    terminal.note(_HELP)
    while True:
        try:
            statement = _read_statement()
            with explaining_errors():
                if result := run_query(connection, statement):
                    print_rows(result, form)
        except InputError as error:
            terminal.fail(str(error))
        except KeyboardInterrupt:
            terminal.note("")
        except EOFError:
            return


def _read_statement() -> str:
    text = ""
    while not sqlite3.complete_statement(text):  # it knows a semicolon inside quotes or a comment
        line = input("...> " if text.strip() else "sql> ")
        if not text.strip() and line.strip().rstrip(";").lower() in _LEAVE:
            raise EOFError
        if not text.strip() and _ASKS_FOR_HELP.match(line):
            terminal.note(_HELP)
        else:
            text += f"{line}\n"
    return text


def _offer_history_and_completion() -> None:
    with suppress(ImportError):
        import readline

        def complete(start: str, number: int) -> str | None:
            matches = [name for name in VIEWS if name.startswith(start)]
            return matches[number] if number < len(matches) else None

        readline.set_completer(complete)
        readline.parse_and_bind("tab: complete")
