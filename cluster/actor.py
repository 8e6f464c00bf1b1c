"""The Ray actor that hosts User, Service and Judge agents."""

import gc
import os
import resource
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from sagebench.engine.scheduling.messages import Order, Readiness, Report

if TYPE_CHECKING:
    from sagebench.engine.scheduling.setup import Setup

# With thousands of dialogues alive, the default of 700 has the collector take half of the CPU.
GC_THRESHOLD = 100_000
WANTED_OPEN_FILES = (1_048_576, 65_536, 10_240)  # macOS states no hard limit, yet refuses the higher ones


class AgentHost:
    def __init__(self) -> None:
        gc.set_threshold(GC_THRESHOLD)  # before the engine is imported, which it speeds up too

    async def start(self, setup: "Setup", environment: Mapping[str, str]) -> Readiness:
        from sagebench.engine.scheduling.worker import Worker

        os.environ.update(environment)
        self._worker = Worker(setup, os.environ)
        gc.freeze()
        return Readiness(os.uname().nodename, self._worker.unusable, _raise_open_file_limit())

    async def exchange(self, order: Order) -> Report:
        return await self._worker.exchange(order)


def _raise_open_file_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in WANTED_OPEN_FILES:
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limit), hard))
            return max(soft, limit)
    return soft
