"""sagebench's Python API. Each name is imported on first use, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sagebench.analysis.connection import open_run
    from sagebench.bug_finding import find_bugs
    from sagebench.deploying import Agent, AgentError, Controller
    from sagebench.engine.errors import InputError, StorageError
    from sagebench.engine.journeys.desk import ToolFailed, ToolRejected
    from sagebench.rejudging import rejudge
    from sagebench.running import run_sweep
    from sagebench.scenarios import load_scenario
    from sagebench.session import RunResult

__all__ = [
    "Agent",
    "AgentError",
    "Controller",
    "InputError",
    "RunResult",
    "StorageError",
    "ToolFailed",
    "ToolRejected",
    "find_bugs",
    "load_scenario",
    "open_run",
    "rejudge",
    "run_sweep",
]

_HOMES = {
    "Agent": "deploying",
    "AgentError": "deploying",
    "Controller": "deploying",
    "InputError": "engine.errors",
    "RunResult": "session",
    "StorageError": "engine.errors",
    "ToolFailed": "engine.journeys.desk",
    "ToolRejected": "engine.journeys.desk",
    "find_bugs": "bug_finding",
    "load_scenario": "scenarios",
    "open_run": "analysis.connection",
    "rejudge": "rejudging",
    "run_sweep": "running",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'sagebench' has no attribute {name!r}")
    return getattr(import_module(f"sagebench.{_HOMES[name]}"), name)
