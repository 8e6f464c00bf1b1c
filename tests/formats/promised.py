"""What a release promises, read from the code and from a run."""

import inspect

import typer

import sagebench
from sagebench.agent import Chat
from sagebench.analysis.bug_queries import Coverage
from sagebench.analysis.connection import VIEWS
from sagebench.cli.main import app
from sagebench.engine.models.wire import ToolDefinition
from sagebench.engine.simulation.tool_environment import ToolResult
from sagebench.workflows.bugs import FoundBugs

# What the public functions return.
_RETURNED = (Chat, Coverage, FoundBugs, sagebench.RunResult, ToolDefinition, ToolResult)
_LEADERBOARD = """
SELECT model, agent_style, planned, scored, round(COLUMNS(['logic', 'chat', 'success', 'ujcs', 'cost_usd']), 6)
FROM leaderboard ORDER BY ALL
"""


def _parameters(function):
    """In order. `*` marks those that go by keyword only, and `=` those that have a default."""
    return [
        f"{'*' * (each.kind == each.KEYWORD_ONLY)}{name}{'=' * (each.default is not each.empty)}"
        for name, each in inspect.signature(function).parameters.items()
        if name != "self"
    ]


def python_names():
    names = {}
    for thing in (*(getattr(sagebench, name) for name in sagebench.__all__), *_RETURNED):
        is_error = inspect.isclass(thing) and issubclass(thing, Exception)
        names[thing.__name__] = [] if is_error or thing in _RETURNED else _parameters(thing)
        for name in inspect.get_annotations(thing) if inspect.isclass(thing) else ():
            names[f"{thing.__name__}.{name}"] = []
        for name, member in inspect.getmembers(thing) if inspect.isclass(thing) else ():
            if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property)):
                names[f"{thing.__name__}.{name}"] = _parameters(member) if callable(member) else []
    return names


def commands(command=None, name="sagebench"):
    """Each command with its flags."""
    command = command or typer.main.get_command(app)
    flags = (flag for each in command.params for flag in (*each.opts, *each.secondary_opts))
    found = {name: sorted(flag for flag in flags if flag.startswith("-"))}
    for word, below in getattr(command, "commands", {}).items():
        found |= commands(below, f"{name} {word}")
    return found


def views(run):
    """Each view with its columns."""
    connection = sagebench.open_run(run)
    return {view: connection.sql(f"FROM {view}").columns for view in VIEWS}


def contents(run):
    connection = sagebench.open_run(run)
    return {
        "rows": {view: len(connection.sql(f"FROM {view}").fetchall()) for view in VIEWS},
        "leaderboard": [list(row) for row in connection.sql(_LEADERBOARD).fetchall()],
    }
