"""sagebench's Python API. Each name is imported on first use, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sagebench.analysis.connection import open_run
    from sagebench.engine.errors import InputError, StorageError
    from sagebench.running import RunResult, rejudge, run_sweep
    from sagebench.scenarios import load_scenario

__all__ = ["InputError", "RunResult", "StorageError", "load_scenario", "open_run", "rejudge", "run_sweep"]

_HOMES = {
    "InputError": "engine.errors",
    "RunResult": "running",
    "StorageError": "engine.errors",
    "load_scenario": "scenarios",
    "open_run": "analysis.connection",
    "rejudge": "running",
    "run_sweep": "running",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'sagebench' has no attribute {name!r}")
    return getattr(import_module(f"sagebench.{_HOMES[name]}"), name)
