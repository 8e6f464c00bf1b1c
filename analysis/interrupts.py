"""Ctrl-C while DuckDB is working."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import duckdb

T = TypeVar("T")

_POLL_S = 0.1


def interruptibly(connection: duckdb.DuckDBPyConnection, work: Callable[[], T]) -> T:
    """Runs `work` in another thread, since a thread that is inside DuckDB can miss Ctrl-C for minutes."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        try:
            while not wait([running], _POLL_S).done:
                pass
        except KeyboardInterrupt:
            while not running.done():
                connection.interrupt()
                wait([running], _POLL_S)
            raise
        return running.result()


def execute(connection: duckdb.DuckDBPyConnection, statements: str) -> None:
    interruptibly(connection, lambda: connection.execute(statements))
