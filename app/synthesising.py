"""The run behind a data set: an ordinary sweep, with the defaults that training data needs."""

from dataclasses import replace

from sagebench.sweepfile import Flags, SweepFile, SweepSource

CASES = 5  # for each route, so that train and test can both have some

_SAMPLING = {"strategy": "routes", "cases": CASES, "intensities": "all"}


def teaching_flags(sweep: SweepSource, flags: Flags) -> Flags:
    """Every turn is judged, since every turn is learnt from. The sampling is ours unless it is given."""
    given = SweepFile(sweep, flags).sweep.sampling.model_fields_set
    sampling = {f"sampling.{key}": value for key, value in _SAMPLING.items() if key not in given}
    return replace(flags, keys={**flags.keys, **sampling, "scored_turns": "all"})
