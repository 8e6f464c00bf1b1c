"""From a sweep, and the run that it may continue, to the setup and manifest of a session."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from hashlib import blake2b
from importlib.metadata import version
from typing import Any

import orjson

from sagebench.casting import (
    check_builtins,
    check_modes,
    check_outsiders,
    default_roles,
    models_of,
    plugins_of,
    self_judging,
)
from sagebench.changes import refuse_changes
from sagebench.engine.agents.names import is_builtin
from sagebench.engine.agents.plugins import Plugin
from sagebench.engine.agents.templates import bundled_prompts
from sagebench.engine.document import Document
from sagebench.engine.errors import InputError
from sagebench.engine.models.catalog import Model
from sagebench.engine.models.secrets import without_secrets
from sagebench.engine.planning.plan import Plan
from sagebench.engine.planning.sweep import PromptFiles, Sweep
from sagebench.engine.procedure.load import build_scenario
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.scheduling.estimate import Estimate
from sagebench.engine.scheduling.inquiry import Inquiry
from sagebench.engine.scheduling.setup import Selection, Setup
from sagebench.engine.store.history import History
from sagebench.engine.store.manifest import Manifest
from sagebench.grounding import ground
from sagebench.sweepfile import SweepFile

# What a new panel leaves as the run has it.
_OF_THE_RUN = (
    "customers",
    "seed",
    "sampling",
    "max_turns",
    "max_tool_calls",
    "mode",
    "agent_styles",
    "scenarios",
)


@dataclass(frozen=True)
class Prepared:
    setup: Setup
    manifest: Manifest
    task: Selection | Inquiry
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)  # to be stored before the manifest


def prepare_run(
    given: SweepFile, stored: Manifest | None, history: History, selection: Selection | None = None
) -> Prepared:
    sweep = given.sweep
    sessions = stored.sessions if stored else 0
    if not history.stored_by:  # nothing binds a run that has no dialogue yet
        stored = None
    user, judges, notes = default_roles(given, stored)
    roles = {"service": sweep.service, "user": [user], "judge": judges}
    models, (plugins, plain) = models_of(given, roles), plugins_of(given, roles)
    plain = list(dict.fromkeys([*(stored.plain if stored else ()), *plain]))
    check_builtins(user, [*sweep.service, *judges])

    named = given.scenarios()
    scenarios = {name: scenario for name, (scenario, _) in named.items()}
    notes += check_modes(given, scenarios)
    warnings = check_outsiders(given, scenarios, judges, plain)
    pairs = bool(plain) if sweep.sampling.pairs is None else sweep.sampling.pairs
    pairs = pairs and sweep.mode == "report" and not any(each.graphless for each in scenarios.values())
    sweep = sweep.model_copy(update={"sampling": sweep.sampling.model_copy(update={"pairs": pairs})})
    service = list(sweep.service)
    if stored:
        # A bundled scenario may have changed with an upgrade; the run keeps the one that it began with.
        for name in dict.fromkeys(scenario for _, scenario in history.stored_by):
            if name not in named or named[name][1]:
                scenarios[name] = _stored_scenario(stored, name)
        tested = {model for model, _ in history.stored_by}
        service = list(dict.fromkeys([*(name for name in stored.service if name in tested), *service]))

    prompts = _prompts(given, stored, list(PromptFiles.model_fields))
    panel_id, panel = _panel(sweep, judges, {**models, **plugins}, prompts)
    plan = Plan(sweep, scenarios)
    grounded = ground(given, plan, user, stored)
    if writer := grounded.described["writer"]:
        if is_builtin(writer) or given.plugin(writer):
            raise InputError(
                "The profiles have open attributes, which take a model. Name one as customers.writer."
            )
        models |= models_of(given, {"user": [writer]})
    setup = Setup(
        sweep,
        plan,
        list(named),
        prompts,
        user,
        judges,
        panel_id,
        models,
        sessions + 1,
        grounded.material,
        plugins,
        plain,
    )
    Estimate(setup)
    manifest = Manifest(
        created_at=stored.created_at if stored else datetime.now(UTC).isoformat(timespec="seconds"),
        sagebench_version=version("sagebench"),
        sweep=_storable(sweep)
        | {"user": user, "judges": judges, "scenarios": sweep.scenarios or list(named)},
        scenarios={name: scenario.source for name, scenario in scenarios.items()},
        prompts=prompts,
        service=service,
        user=user,
        models=(stored.models if stored else {})
        | {
            name: _described(models.get(name) or plugins.get(name))
            for name in (*sweep.service, user, *judges)
        },
        plan=setup.plan.rows(),
        panel=panel_id,
        panels={
            name: each for name, each in (stored.panels if stored else {}).items() if name in history.panels
        }
        | {panel_id: panel},
        prices=(stored.prices if stored else {}) | _prices(models),
        customers=grounded.described,
        plain=plain,
        sessions=setup.session,
    )
    if stored:
        refuse_changes(stored, manifest, setup.plan, history)
        manifest.served = _still_served(stored, manifest, history)
        if panel_id != stored.panel and stored.panel in history.panels:
            notes.append(f"The views now show this sweep's panel again ({', '.join(judges)}).")
    return Prepared(
        setup,
        manifest,
        selection or Selection(sweep.service),
        notes,
        [*warnings, *self_judging(service, judges, models)],
        grounded.files,
    )


def prepare_rejudge(given: SweepFile, stored: Manifest, history: History) -> Prepared:
    """The sweep gives the panel, its limits and its budget; all else is the run's."""
    of_the_run = {key: stored.sweep[key] for key in _OF_THE_RUN}
    sweep = Sweep.model_validate(
        given.sweep.model_dump(exclude_unset=True) | of_the_run | {"service": stored.service}
    )
    judges = given.sweep.judges
    if not judges:
        raise InputError("Name the new panel under 'judges' in the sweep file, or with --judge.")
    models, (plugins, _) = models_of(given, {"judge": judges}), plugins_of(given, {"judge": judges})
    check_builtins(stored.user, judges)
    scenarios = {name: _stored_scenario(stored, name) for name in stored.scenarios}
    prompts = _prompts(given, stored, ("judge",))
    panel_id, panel = _panel(sweep, judges, {**models, **plugins}, prompts)
    setup = Setup(
        sweep,
        Plan(sweep, scenarios),
        list(scenarios),
        prompts,
        stored.user,
        judges,
        panel_id,
        models,
        stored.sessions + 1,
        plugins=plugins,
        talks=False,
    )
    Estimate(setup)
    described = {name: _described(models.get(name) or plugins.get(name)) for name in judges}
    for name in described.keys() & {stored.user, *stored.service}:
        if described[name].get("settings") != stored.models[name].get("settings"):
            raise InputError(
                f"In this run, {name} is a model with other settings. Give the judge a name of its own."
            )
    manifest = replace(
        stored,
        models=stored.models | described,
        panel=panel_id,
        panels=stored.panels | {panel_id: panel},
        prices=stored.prices | _prices(models),
        sessions=setup.session,
    )
    manifest.served = _still_served(stored, manifest, history)
    return Prepared(
        setup,
        manifest,
        Selection(stored.service, talk=False),
        [],
        self_judging(stored.service, judges, models),
    )


def prepare_asking(given: SweepFile, stored: Manifest, names: Sequence[str], inquiry: Inquiry) -> Prepared:
    """The sweep gives the models, their limits and the budget. The run's own description stays as it is."""
    if programs := [name for name in names if is_builtin(name) or given.plugin(name)]:
        raise InputError(f"{programs[0]} is a program. This needs a model.")
    models = models_of(given, {"judge": names})
    plan = Plan(given.sweep, {})
    setup = Setup(
        given.sweep,
        plan,
        [],
        bundled_prompts(),
        stored.user,
        [],
        stored.panel,
        models,
        stored.sessions + 1,
        talks=False,
    )
    manifest = replace(stored, prices=stored.prices | _prices(models), sessions=setup.session)
    return Prepared(setup, manifest, inquiry)


def check_budget(setup: Setup, warn: Callable[[str], None]) -> None:
    """A budget can only hold for calls whose worst case is known."""
    if setup.sweep.budget_usd is None:
        return
    unpriced = [model for model in setup.models.values() if model.price is None]
    if hosted := [model.name for model in unpriced if model.endpoint.hosted]:
        raise InputError(
            f"budget_usd cannot be kept without a price for {', '.join(hosted)}. Under 'models', give each "
            "`price: {input: ..., output: ...}` in USD per million tokens, or mark its endpoint `free: true`."
        )
    if unpriced:
        names = ", ".join(model.name for model in unpriced)
        warn(f"The budget does not cover {names}, which you run yourself and which has no price.")
    for model in setup.models.values():
        if model.price and model.price.output and model.max_tokens is None:
            raise InputError(
                f"budget_usd cannot be kept while {model.name} omits max_tokens. Use 'rename' instead."
            )


def _stored_scenario(stored: Manifest, name: str) -> Scenario:
    return build_scenario(Document(f"the stored scenario {name}", stored.scenarios[name]))


def _prompts(given: SweepFile, stored: Manifest | None, replaceable: Sequence[str]) -> dict[str, str]:
    """The user's templates as they are now, and the bundled ones as the run first stored them."""
    prompts = bundled_prompts()
    if stored:
        own_before = {name for name in replaceable if stored.sweep["prompts"].get(name)}
        prompts |= {name: text for name, text in stored.prompts.items() if name not in own_before}
    return prompts | {name: text for name, text in given.prompts().items() if name in replaceable}


def _panel(
    sweep: Sweep, judges: Sequence[str], models: Mapping[str, Model | Plugin], prompts: Mapping[str, str]
) -> tuple[str, dict[str, Any]]:
    settings = {name: models[name].identity() if name in models else {} for name in judges}
    decisive = {
        "settings": settings,
        "scored_turns": sweep.scored_turns,
        "blind_labels": sweep.blind_labels,
        "prompt": prompts["judge"],
    }
    digest = blake2b(orjson.dumps(decisive, option=orjson.OPT_SORT_KEYS), digest_size=4).hexdigest()
    return digest, {"judges": list(judges), **decisive}


def _described(agent: Model | Plugin | None) -> dict[str, Any]:
    sent = {"sent": agent.params} if isinstance(agent, Model) else {}
    return {} if agent is None else {"settings": agent.identity(), **sent}


def _prices(models: Mapping[str, Model]) -> dict[str, Any]:
    return {name: model.price and asdict(model.price) for name, model in models.items()}


def _storable(sweep: Sweep) -> dict[str, Any]:
    stored = sweep.model_dump()
    for section in ("endpoints", "models", "bots"):
        entries = getattr(sweep, section).items()
        stored[section] = {
            name: without_secrets(each.model_dump(exclude_unset=True)) for name, each in entries
        }
    return stored


def _still_served(stored: Manifest, manifest: Manifest, history: History) -> dict[str, str]:
    """A name stays tied to what served it once results depend on that."""
    judges = (name for panel in history.panels for name in stored.panels[panel]["judges"])
    relied_on = {*(model for model, _ in history.held_by), *([stored.user] if history.held else []), *judges}
    same = {
        name
        for name, model in manifest.models.items()
        if model.get("settings") == stored.models.get(name, {}).get("settings")
    }
    return {name: served for name, served in stored.served.items() if name in relied_on & same}
