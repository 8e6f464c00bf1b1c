"""All that a run's work depends on, as data. Every worker gets a copy, so nodes need no shared disk."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sagebench.engine.agents.plugins import Plugin
from sagebench.engine.customers.parts import Material
from sagebench.engine.models.catalog import Model
from sagebench.engine.planning.plan import Plan
from sagebench.engine.planning.sweep import Sweep


@dataclass(frozen=True)
class Setup:
    sweep: Sweep
    plan: Plan
    scenarios: Sequence[str]  # of the plan's, those that the sweep names now
    prompts: Mapping[str, str]
    user: str
    judges: Sequence[str]
    panel: str
    models: Mapping[str, Model]  # every agent that is called over HTTP
    session: int = 0
    material: Material = field(default_factory=Material)
    plugins: Mapping[str, Plugin] = field(default_factory=dict)
    plain: Collection[str] = ()  # the service agents that only chat
    talks: bool = True  # False where the session only judges, or asks questions


@dataclass(frozen=True)
class Selection:
    """The part of the work that is to be done now."""

    models: Sequence[str]
    talk: bool = True
    judge: bool = True
