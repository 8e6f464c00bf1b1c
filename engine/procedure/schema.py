"""The shape of a scenario file. docs/scenarios.md describes each key."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sagebench.engine.document import Section
from sagebench.engine.procedure.scenario import Intensity, fold, spell

MAX_NODES = 2_000
MAX_ATTEMPTS = 10
MAX_CAPABILITIES = 200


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


class GeneratedSection(FactSection):
    examples: list[str] = Field(default_factory=list)
    pattern: str = Field("", max_length=200)


class VariableSection(GeneratedSection):
    usual: Any = None
    customer_knows: bool = False


class DetailSection(GeneratedSection):
    phrases: Any = None


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


def _by_own_name(parameters: Any) -> Any:
    """Parameters may be a plain list of the facts that they take."""
    return parameters if isinstance(parameters, dict) else {str(name): name for name in _as_list(parameters)}


Names = Annotated[list[str], BeforeValidator(_as_list)]


class ToolSection(Section):
    about: str = ""
    parameters: Annotated[dict[str, str], BeforeValidator(_by_own_name)] = Field(default_factory=dict)
    results: Names = Field(default_factory=list)
    optional: bool = False


def _as_group(entry: Any) -> Any:
    return entry if isinstance(entry, dict) else {"any_order": entry}


class GroupSection(Section):
    any_order: Names = Field(min_length=1)


class WaySection(Section):
    to: str | None = None
    action: str | None = None
    outputs: dict[str, Any] = Field(default_factory=dict)


class BranchSection(WaySection):
    when: dict[str, Any] | None = None
    otherwise: bool = False


class AttemptsSection(Section):
    max: int = Field(ge=1, le=MAX_ATTEMPTS)
    per_attempt: Names = Field(default_factory=list)
    used_up: WaySection


class NodeSection(Section):
    title: str = ""
    about: str = ""
    source: str = ""
    tools: Annotated[list[Annotated[GroupSection, BeforeValidator(_as_group)]], BeforeValidator(_as_list)] = (
        Field(default_factory=list)
    )
    attempts: AttemptsSection | None = None
    action: str | None = None
    next: str | None = None
    branches: list[BranchSection] = Field(default_factory=list)


class IntentSection(Section):
    intensity: Annotated[Intensity, BeforeValidator(fold)] = "zero"
    about: str = ""
    requires: dict[str, Any] = Field(default_factory=dict)


def _named(given: Any) -> Any:
    """Names with their descriptions may be a list, of bare names or of `name: description`."""
    if not isinstance(given, list):
        return given
    named: dict[str, Any] = {}
    for entry in given:
        if entry is None or isinstance(entry, list):
            raise ValueError("each entry must be a name, or 'name: description'.")
        named |= entry if isinstance(entry, dict) else {spell(entry): None}
    return named


Described = Annotated[dict[str, str | None], BeforeValidator(_named)]


class _File(Section):
    id: str = Field(min_length=1, max_length=100)
    title: str = ""
    about: str = ""


class CapabilitiesFile(_File):
    capabilities: Described = Field(min_length=1, max_length=MAX_CAPABILITIES)


class ScenarioFile(_File):
    fields: dict[str, FieldSection] = Field(min_length=1)
    variables: dict[str, VariableSection] = Field(default_factory=dict)
    details: dict[str, DetailSection] = Field(default_factory=dict)
    outputs: dict[str, OutputSection] = Field(default_factory=dict)
    tools: dict[str, ToolSection] = Field(default_factory=dict)
    start: str
    nodes: dict[str, NodeSection] = Field(min_length=1, max_length=MAX_NODES)
    actions: Described = Field(min_length=1)
    intents: dict[str, IntentSection] = Field(default_factory=dict)
    graphless: bool = False
