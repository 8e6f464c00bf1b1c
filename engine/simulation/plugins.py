"""Agents of the user's own, named as module:object. docs/plugins.md has their protocol."""

import asyncio
import atexit
import inspect
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from sagebench.engine.errors import InputError
from sagebench.engine.models.faults import CallFailed, Fault
from sagebench.engine.models.wire import Completion
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.simulation import answers
from sagebench.engine.simulation.customer import split_end
from sagebench.engine.simulation.roles import Answer, Awaited, UserFailed, Utterance
from sagebench.engine.values import Facts, to_json

METHODS = {"service": ("answer", "reply"), "user": ("speak",), "judge": ("vote",)}


@dataclass(frozen=True)
class Plugin:
    name: str
    files: Mapping[str, str]  # its source, by path, if it lies beside the sweep; nodes share no disk
    folder: Path  # where those files are on the user's machine

    def identity(self) -> dict[str, Any]:
        """A change to its source is a change of agent. Installed packages are not checked."""
        return {
            "source": {
                path: blake2b(text.encode(), digest_size=6).hexdigest() for path, text in self.files.items()
            }
        }

    def load(self, in_place: bool = False) -> type:
        """From a copy of its source, or `in_place` from the user's own files, where a debugger's breakpoints are."""
        module, _, attribute = self.name.partition(":")
        if self.files:
            for path in self.files:
                sys.modules.pop(path.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None)
            sys.path.insert(0, str(self.folder if in_place else self._copy()))
            invalidate_caches()
        try:
            found = getattr(import_module(module), attribute)
        except (Exception, SystemExit) as error:
            raise InputError(f"Cannot load {self.name}: {_described(error)}") from None
        if not isinstance(found, type):
            raise InputError(f"{self.name} must be a class.")
        return found

    def _copy(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="sagebench-plugin-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        for path, source in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(source, "utf-8")
        return folder


@dataclass(frozen=True)
class ServiceContext:
    scenario: Scenario  # without its phrases and intents
    prompt: str  # what a model would be told
    record: Facts


@dataclass(frozen=True)
class UserContext:
    prompt: str
    facts: Facts
    details: Facts
    intensity: str
    tactic: str | None
    profile: Mapping[str, Any]
    seed: str  # the same for every service agent


class HostedPlugin:
    """Makes the user's object on first use, and turns whatever it raises into a failed call."""

    def __init__(self, kind: type, context: object) -> None:
        self._kind = kind
        self._context = context
        self._instance: object = None

    async def _call(self, method: str, argument: object) -> Any:
        try:
            if self._instance is None:
                self._instance = self._kind(self._context)
            function: Callable[[object], Any] = getattr(self._instance, method)
            # A plain method may block, which would stall every other dialogue of this worker.
            return await (
                function(argument)
                if inspect.iscoroutinefunction(function)
                else asyncio.to_thread(function, argument)
            )
        except (Exception, SystemExit) as error:
            raise CallFailed(
                Fault.PLUGIN_ERROR, f"{self._kind.__name__}.{method}: {_described(error)}"
            ) from None


class PluginAgent(HostedPlugin):
    def __init__(self, kind: type, context: ServiceContext, reader: answers.ServiceReader) -> None:
        super().__init__(kind, context)
        self._method = "answer" if hasattr(kind, "answer") else "reply"
        self._read = reader.read if self._method == "answer" else answers.read_plain

    async def answer(self, text: str) -> Answer:
        return answers.answer_from(
            Completion(returned_text(await self._call(self._method, text))), self._read
        )


class PluginUser(HostedPlugin):
    def __init__(self, kind: type, context: UserContext) -> None:
        super().__init__(kind, context)
        self.flaws: list[str] = []

    def stays(self) -> bool:
        return False

    async def speak(self, reply: str | None, awaited: Awaited = "no") -> Utterance:
        text, ends = split_end(returned_text(await self._call("speak", reply)))
        if not text and (reply is None or not ends):
            raise UserFailed(f"{self._kind.__name__}.speak said nothing")
        return Utterance(text, ends)


def returned_text(given: object) -> str:
    if given is None or isinstance(given, str):
        return (given or "").encode(errors="replace").decode()
    try:
        return to_json(given)
    except TypeError as error:
        raise CallFailed(Fault.PLUGIN_ERROR, f"it returned something that is not JSON: {error}") from None


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:500]
