"""Finding a plug-in's module, and the source that must travel with it."""

import ast
import re
from importlib.util import find_spec
from pathlib import Path

from sagebench.engine.errors import InputError
from sagebench.engine.files.document import MAX_BYTES
from sagebench.engine.files.text import read_text
from sagebench.engine.simulation.plugins import Plugin

MAX_FILES = 500

_NAME = re.compile(r"([A-Za-z_]\w*)(\.[A-Za-z_]\w*)*:[A-Za-z_]\w*")


def looks_like_plugin(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def find_plugin(name: str, base: Path) -> Plugin | None:
    """None unless the name is module:object and there is such a module: `llama3:latest` is a model."""
    if (parts := _NAME.fullmatch(name)) is None:
        return None
    files: dict[str, str] = {}
    waiting = _sources(parts[1], base)
    while waiting:
        path = waiting.pop()
        if (relative := path.relative_to(base).as_posix()) not in files:
            files[relative] = read_text(path, MAX_BYTES)
            waiting += (
                found for module in _imported(path, files[relative]) for found in _sources(module, base)
            )
        if len(files) > MAX_FILES:
            raise InputError(
                f"{name} has more than {MAX_FILES} files. Install it as a package, on every node."
            )
    return (
        Plugin(name, dict(sorted(files.items())), base.absolute()) if files or find_spec(parts[1]) else None
    )


def _sources(module: str, base: Path) -> list[Path]:
    if (base / module / "__init__.py").is_file():
        return list((base / module).rglob("*.py"))
    return [base / f"{module}.py"] if (base / f"{module}.py").is_file() else []


def _imported(path: Path, source: str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += (
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level
    )
    return {name.partition(".")[0] for name in names}
