"""A case: everything that one simulated dialogue starts from. It is plain data, and travels with its job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sagebench.engine.knowledge.chunk import Chunk
from sagebench.engine.values import Facts, Value

Kind = Literal["correct_context", "missing_parameter", "failing_tool"]
KINDS: tuple[Kind, ...] = ("correct_context", "missing_parameter", "failing_tool")


class InjectedFault(NamedTuple):
    """In tools mode, what keeps the agent from finishing the procedure."""

    kind: Kind
    name: str  # of the tool that fails, or of the detail that the customer cannot give
    place: int  # the index in the path at which this happens


class Tactic(NamedTuple):
    """How a customer deals with the agent. docs/customers.md describes the effects."""

    name: str
    brief: str
    effect: str = "none"
    heated: bool = False
    phrases: Sequence[str] = ()


class Untruth(NamedTuple):
    name: str
    value: Value


@dataclass(frozen=True)
class Persona:
    """Who the customer is, and how they behave. It is the same for every agent under test."""

    intensity: str = "zero"
    tactic: Tactic | None = None
    untruth: Untruth | None = None  # a field that they first get wrong, or a false claim about the record
    profile: Mapping[str, Any] = field(default_factory=dict)
    chunk: Chunk | None = None  # the knowledge that their request is about
    language: str = "English"
    grounding: str = "full"

    @property
    def effect(self) -> str:
        return self.tactic.effect if self.tactic else "none"

    @property
    def tactic_name(self) -> str | None:
        return self.tactic.name if self.tactic else None


@dataclass(frozen=True)
class Case:
    """It does not say what is right: the rule engine works that out from the facts, so an edited case is valid too."""

    facts: Facts  # the customer's, in the order in which they would come up
    record: Facts  # the company's
    details: Facts = field(default_factory=dict)  # values for tools, such as an order number
    spare: Facts = field(default_factory=dict)  # facts off the route, given only if the agent asks
    fault: InjectedFault | None = None
    persona: Persona = field(default_factory=Persona)
    id: str = ""
    intent: str = ""
    story: str = ""  # the intent in words
    kind: Kind | None = None  # in tools mode
    pair: str | None = None  # an id shared with the case that differs from this one at a single node
    pair_place: int | None = None  # that node's index in the path

    @property
    def truth(self) -> dict[str, Any]:
        return {**self.facts, **self.record, **self.details}
