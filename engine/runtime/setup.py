"""All that a run's work depends on, as data. Every worker gets a copy, so nodes need no shared disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sagebench.engine.models.catalog import Model
from sagebench.engine.modes import MODES, Mode
from sagebench.engine.sampling.personas import PersonaSources
from sagebench.engine.sampling.plan import Plan
from sagebench.engine.sampling.sweep import Sweep
from sagebench.engine.simulation.plugins import Plugin


@dataclass(frozen=True)
class Setup:
    sweep: Sweep
    plan: Plan
    scenarios: Sequence[str]  # those that the sweep names now; the plan may have earlier ones too
    prompts: Mapping[str, str]
    user: str
    judges: Sequence[str]
    panel: str
    models: Mapping[str, Model]  # every agent that is called over HTTP
    modes: Mapping[str, str]  # each agent under test -> the name of its Mode
    session: int = 0
    persona_sources: PersonaSources = field(default_factory=PersonaSources)
    plugins: Mapping[str, Plugin] = field(default_factory=dict)
    simulates: bool = True  # False where the session only judges, or asks questions

    def mode(self, agent: str) -> Mode:
        return MODES[self.modes[agent]]


@dataclass(frozen=True)
class Selection:
    """The part of the work that is to be done now."""

    models: Sequence[str]
    simulate: bool = True
    judge: bool = True
    rescore: bool = False  # also apply today's scorers to the panel's stored verdicts
