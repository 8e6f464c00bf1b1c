"""Sessions on the in-process executor, in which a test can step in between the coordinator and its worker."""

import os
from functools import partial

import pytest

from sagebench import session
from sagebench.engine.runtime.executor import InProcessExecutor, serve_worker
from sagebench.engine.runtime.worker import Worker


class Workers(InProcessExecutor):
    def __init__(self):
        # Gets each order before its worker does. If it returns True, that worker is lost with all that it held.
        self.intercept = None

    async def _run(self, coordinator):
        while True:
            state = coordinator.join()
            try:
                async with Worker(coordinator.setup, os.environ) as worker:
                    return await serve_worker(coordinator, state, partial(self._exchange, worker))
            except ConnectionError:
                continue
            finally:
                coordinator.leave(state)

    async def _exchange(self, worker, order):
        if self.intercept and await self.intercept(order):
            raise ConnectionError
        return await worker.exchange(order)


@pytest.fixture
def workers(monkeypatch):
    workers = Workers()
    monkeypatch.setattr(session, "RayExecutor", lambda *_: workers)
    return workers
