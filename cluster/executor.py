"""The Ray executor: actors on an embedded Ray, or on a cluster that it joins."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager

from sagebench.cluster.runtime import cluster_address, ray_runtime
from sagebench.engine.models.secrets import variables_of
from sagebench.engine.runtime.coordinator import Coordinator
from sagebench.engine.runtime.executor import RunWorkers


class RayExecutor:
    def __init__(self, address: str | None, send_keys: bool) -> None:
        self._address = cluster_address(address)
        self._send_keys = send_keys
        self.uses_local_keys = send_keys or self._address is None

    @contextmanager
    def start(self, coordinator: Coordinator, run: str) -> Iterator[RunWorkers]:
        models = coordinator.setup.models
        needed = coordinator.called - coordinator.health.parked.keys() if self._send_keys else ()
        keys = {variable: os.environ[variable] for name in needed for variable in variables_of(models[name])}
        with ray_runtime(self._address) as runtime:
            # These import Ray, which must not happen before its environment is set.
            from sagebench.cluster.metrics import Metrics
            from sagebench.cluster.pool import Pool

            pool = Pool(coordinator, {**runtime.environment, **keys}, runtime.embedded)
            metrics = Metrics(run, priced=any(model.price for model in models.values()))

            async def run_workers() -> None:
                exporting = asyncio.create_task(metrics.keep_exporting(lambda: coordinator.progress))
                try:
                    await pool.run()
                finally:
                    exporting.cancel()

            yield run_workers
            metrics.export(coordinator.progress)
