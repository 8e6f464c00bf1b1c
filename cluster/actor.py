"""The Ray actor that hosts User, Service and Judge agents."""

import gc
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sagebench.engine.runtime.messages import Order, Readiness, Report

if TYPE_CHECKING:
    from sagebench.engine.runtime.setup import Setup

# With thousands of dialogues in flight and the default of 700, garbage collection takes half of the CPU.
GC_THRESHOLD = 100_000


class AgentHost:
    def __init__(self) -> None:
        gc.set_threshold(GC_THRESHOLD)  # set first, since it also speeds up importing the engine

    async def start(self, setup: "Setup", environment: Mapping[str, str]) -> Readiness:
        from sagebench.engine.runtime.worker import Worker

        os.environ.update(environment)
        self._worker = Worker(setup, os.environ)
        gc.freeze()
        return self._worker.readiness

    async def exchange(self, order: Order) -> Report:
        return await self._worker.exchange(order)
