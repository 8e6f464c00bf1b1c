"""The run behind a data set: an ordinary sweep, with the defaults that training data needs."""

from collections.abc import Sequence
from dataclasses import replace

from sagebench.analysis.synth.dataset import refuse_graphless, teachers_among
from sagebench.preparation.roles import plugins_of
from sagebench.preparation.sweep_file import Flags, SweepFile, SweepSource

CASES = 5  # for each route, so that train and test can both have some

_SAMPLING = {"strategy": "routes", "cases": CASES, "intensities": "all"}


def teaching_flags(sweep: SweepSource, flags: Flags, teachers: Sequence[str]) -> Flags:
    """Every turn is judged, since every turn is learnt from. The sampling has its own defaults."""
    given = SweepFile(sweep, flags)
    # What cannot work must show before any spending.
    refuse_graphless(scenario for scenario, _ in given.scenarios().values())
    _, plain = plugins_of(given, {"service": given.sweep.service})
    teachers_among(given.sweep.service, teachers, plain)
    chosen = given.sweep.sampling.model_fields_set
    sampling = {f"sampling.{key}": value for key, value in _SAMPLING.items() if key not in chosen}
    return replace(flags, keys={**flags.keys, **sampling, "scored_turns": "all"})
