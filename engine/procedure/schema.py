"""The shape of a scenario file. docs/scenarios.md describes each key."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sagebench.engine.document import Section
from sagebench.engine.procedure.scenario import Intensity, fold

MAX_NODES = 2_000


class OutputSection(Section):
    values: list[Any] | None = Field(None, min_length=1)
    meaning: str = ""


class FactSection(OutputSection):
    type: Literal["int", "float", "text", "list"] | None = None
    min: float | None = Field(None, allow_inf_nan=False)
    max: float | None = Field(None, allow_inf_nan=False)
    precision: int | None = Field(None, ge=0, le=6)


class FieldSection(FactSection):
    default: Any = None
    tone: bool = False
    briefs: Any = None
    phrases: Any = None


class VariableSection(FactSection):
    usual: Any = None
    examples: list[str] = Field(default_factory=list)
    customer_knows: bool = False


class BranchSection(Section):
    when: dict[str, Any] | None = None
    otherwise: bool = False
    to: str | None = None
    action: str | None = None
    outputs: dict[str, Any] = Field(default_factory=dict)


class NodeSection(Section):
    title: str = ""
    about: str = ""
    next: str | None = None
    branches: list[BranchSection] = Field(default_factory=list)


class IntentSection(Section):
    intensity: Annotated[Intensity, BeforeValidator(fold)] = "zero"
    about: str = ""
    requires: dict[str, Any] = Field(default_factory=dict)


def _named(actions: Any) -> Any:
    """Actions may be a plain list of names."""
    return dict.fromkeys(map(str, actions)) if isinstance(actions, list) else actions


class ScenarioFile(Section):
    id: str = Field(min_length=1, max_length=100)
    title: str = ""
    about: str = ""
    fields: dict[str, FieldSection] = Field(min_length=1)
    variables: dict[str, VariableSection] = Field(default_factory=dict)
    outputs: dict[str, OutputSection] = Field(default_factory=dict)
    start: str
    nodes: dict[str, NodeSection] = Field(min_length=1, max_length=MAX_NODES)
    actions: Annotated[dict[str, str | None], BeforeValidator(_named)] = Field(min_length=1)
    intents: dict[str, IntentSection] = Field(default_factory=dict)
