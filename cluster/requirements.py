"""A job's first step: checks that the node has sagebench's dependencies. Imports only what Ray installs."""

import sys
from importlib.metadata import PackageNotFoundError, requires, version

from packaging.requirements import Requirement

LACKING_EXIT = 78  # none of sagebench's own exit codes


def requirements() -> list[str]:
    """The runtime dependencies except Ray, which must stay at the cluster's version."""
    parsed = map(Requirement, requires("sagebench") or ())
    return [
        str(each)
        for each in parsed
        if each.name != "ray" and (each.marker is None or each.marker.evaluate({"extra": ""}))
    ]


def _installed(requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(version(requirement.name), prereleases=True)
    except PackageNotFoundError:
        return False


if __name__ == "__main__":
    if lacking := [each for each in requirements() if not _installed(Requirement(each))]:
        print(f"The head node lacks {', '.join(lacking)}.")
        sys.exit(LACKING_EXIT)
