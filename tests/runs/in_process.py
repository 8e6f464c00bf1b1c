"""Sessions whose worker lives in this process. They take a fraction of a second, and a test can step in."""

import asyncio
import os

import pytest

from sagebench import session
from sagebench.cluster.driver import _supervise
from sagebench.engine.scheduling.worker import Worker


class Workers:
    def __init__(self):
        # Gets each order before its worker does. If it returns True, that worker is lost with all that it held.
        self.intercept = None

    async def work(self, coordinator):
        seat, worker = coordinator.join(), Worker(coordinator.setup, os.environ)
        while True:
            order = coordinator.order_for(seat)
            if self.intercept and await self.intercept(order):
                await worker.exchange(type(order)(cancel=True))
                coordinator.leave(seat)
                seat, worker = coordinator.join(), Worker(coordinator.setup, os.environ)
                continue
            coordinator.receive(seat, await worker.exchange(order))
            if order.cancel:
                return coordinator.leave(seat)
            await asyncio.sleep(0)

    def drive(self, coordinator, writer, *_):
        if not coordinator.finished:
            asyncio.run(_supervise(coordinator, writer, self.work(coordinator), lambda: None))


@pytest.fixture
def workers(monkeypatch):
    workers = Workers()
    monkeypatch.setattr(session, "drive", workers.drive)
    return workers
