"""The dialogues that a sweep asks for. They are made one at a time, never held in a list."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import blake2b
from random import Random
from typing import Any, NamedTuple

from sagebench.engine.planning.cases import Casebook
from sagebench.engine.planning.sweep import Sweep
from sagebench.engine.procedure.scenario import Intent, Scenario


class Planned(NamedTuple):
    dialogue_id: str
    model: str
    agent_style: str
    scenario: str
    target: str
    number: int
    intensity: str
    trial: int


class Plan:
    def __init__(self, sweep: Sweep, scenarios: Mapping[str, Scenario]) -> None:
        self._sweep = sweep
        self.casebooks = {
            name: Casebook(each, sweep.sampling.strategy, sweep.seed, sweep.kinds_for(each))
            for name, each in scenarios.items()
        }

    def dialogues(self, model: str, scenarios: Collection[str]) -> Iterator[Planned]:
        """In the same order for every model, and so that any first part of them covers the scenarios evenly."""
        sweep = self._sweep
        targets = [
            (name, target) for name in sorted(scenarios) for target in self.casebooks[name].targets.values()
        ]
        Random(sweep.seed).shuffle(targets)
        for trial in range(1, sweep.sampling.repeats + 1):
            for number in range(sweep.sampling.cases):
                for scenario, target in targets:
                    case_id = self.casebooks[scenario].case_id(target.name, number)
                    for intensity in self._intensities(target.pairs[number % len(target.pairs)][1]):
                        for style in sweep.agent_styles:
                            key = f"{model}\0{sweep.mode}\0{style}\0{case_id}\0{intensity}\0{trial}"
                            dialogue_id = blake2b(key.encode(), digest_size=10).hexdigest()
                            yield Planned(
                                dialogue_id, model, style, scenario, target.name, number, intensity, trial
                            )

    def rows(self) -> list[dict[str, Any]]:
        """For one model in one style: the cases and dialogues of each scenario, route, intent, intensity and kind."""
        sampling = self._sweep.sampling
        counts: Counter[tuple[str, str | None, str, str, str | None]] = Counter()
        for scenario, casebook in self.casebooks.items():
            for target in casebook.targets.values():
                laps, rest = divmod(sampling.cases, len(target.pairs))
                for index, (route, intent) in enumerate(target.pairs[: sampling.cases]):
                    for intensity in self._intensities(intent):
                        counts[scenario, route.route, intent.name, intensity, target.kind] += laps + (
                            index < rest
                        )
        return [
            dict(zip(("scenario", "route", "intent", "intensity", "case_kind"), key, strict=True))
            | {"cases": cases, "dialogues": cases * sampling.repeats}
            for key, cases in counts.items()
        ]

    def size(self, scenario: str) -> int:
        """The dialogues of one model on a scenario."""
        sampling = self._sweep.sampling
        per_case = sampling.repeats * len(self._intensities(Intent("any"))) * len(self._sweep.agent_styles)
        return len(self.casebooks[scenario].targets) * sampling.cases * per_case

    def _intensities(self, intent: Intent) -> Sequence[str]:
        return self._sweep.sampling.intensities or (intent.intensity,)
