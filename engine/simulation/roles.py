"""What each of the three agents is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from sagebench.engine.models.client import CallContext
from sagebench.engine.store.records import ToolUse
from sagebench.engine.values import Facts, Json, Value

Awaited = Literal["no", "perhaps", "yes"]  # whether the agent is waiting for more from the customer


@dataclass(slots=True)
class Utterance:
    text: str  # may be empty if the user ends the dialogue
    ends: bool = False
    disclosed: Json | None = None  # the scripted user alone knows what it has shown


class UserFailed(Exception):
    """The simulated user produced nothing that could be delivered."""


class User(Protocol):
    """Plays the customer in one dialogue."""

    flaws: list[str]  # of the messages that were not delivered

    async def speak(self, reply: str | None, awaited: Awaited = "no") -> Utterance:
        """The next message, given the agent's reply (None at the start)."""

    def stays(self) -> bool:
        """Whether it takes its ending back, as the agent still waits for a fact that it has."""


@dataclass(slots=True)
class Answer:
    """What a service agent did in one turn. Whatever it does not state is None."""

    chat: str | None  # None after a breach
    raw_output: str = ""
    reasoning: str | None = None
    breach: str | None = None  # one of FORMAT_ERRORS
    error: str | None = None
    labels: Mapping[str, Value | None] | None = None
    path: list[str] | None = None
    action: str | None = None
    outputs: Mapping[str, Value] | None = None
    tool_calls: list[ToolUse] | None = None
    # Besides a stated action: it needs nothing more. None if there is no telling.
    concluded: bool | None = False

    @property
    def awaited(self) -> Awaited:
        asks = any(mark in (self.chat or "") for mark in "?？")
        if self.action is not None or self.concluded or (self.concluded is None and not asks):
            return "no"
        return "yes" if asks and self.concluded is not None else "perhaps"


class Service(Protocol):
    """The agent under test, in one dialogue."""

    async def answer(self, text: str) -> Answer: ...


@dataclass(slots=True, eq=False)
class JudgedTurn:
    """All that a judge may see. The agent's labels, path, action and name are not in it."""

    record: Facts
    conversation: Sequence[str]  # customer and agent in turn, from the customer's first to their latest
    reply: str
    disclosed: Json | None  # for the built-in judge
    plain: bool = False  # the action is to be read from the reply


@dataclass(slots=True)
class Ballot:
    """One judge's answer. Without labels and grades, it is an abstention."""

    labels: Mapping[str, Value | None] | None = None
    withheld: Sequence[str] = ()
    grades: Sequence[float] | None = None  # in the order of GRADES
    raw_output: str | None = None
    error: str | None = None
    overflowed: bool = False
    uncovered_request: bool | None = None
    action: str | None = None


class Judge(Protocol):
    """Judges turns of any dialogue of one scenario."""

    async def vote(self, turn: JudgedTurn, context: CallContext) -> Ballot: ...
