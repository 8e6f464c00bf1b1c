"""One event loop that runs thousands of jobs, of any stage."""

import asyncio
import traceback
from collections.abc import Mapping
from contextlib import suppress

from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.faults import OutOfBudget
from sagebench.engine.models.secrets import unusable_variables
from sagebench.engine.models.transport import Transport, open_session
from sagebench.engine.scheduling.messages import Bulletin, Finished, Job, Order, Report, Result
from sagebench.engine.scheduling.outbox import Outbox
from sagebench.engine.scheduling.setup import Setup
from sagebench.engine.scheduling.stages import Stages

# An exchange costs as much as eight calls, so a busy worker lets news gather. Permits cannot wait as long.
GATHER_S_PER_JOB = 0.0002
LONGEST_GATHER_S = 0.1
LONGEST_GATHER_METERED_S = 0.04
IDLE_S = 0.2


class Worker:
    def __init__(self, setup: Setup, environment: Mapping[str, str]) -> None:
        """Call it inside the event loop."""
        self._outbox = Outbox(setup.session)
        self._http = open_session()
        self._clients: dict[str, Client] = {}
        self.unusable: dict[str, str] = {}
        for name, model in setup.models.items():
            problem = unusable_variables(model, environment)
            transport = Transport(model, self._http, {} if problem else environment)
            self._clients[name] = Client(model, transport, self._outbox)
            if problem:
                self.unusable[name] = problem
                self._clients[name].park(problem)
        self._stages = Stages(setup, self._clients)
        self._running: dict[int, asyncio.Task[None]] = {}

    async def exchange(self, order: Order) -> Report:
        """Takes an order, and reports as soon as that is worth its cost."""
        outbox = self._outbox
        if order.bulletin:
            self._heed(order.bulletin)
        if order.cancel:
            for task in self._running.values():
                task.cancel()
            await asyncio.gather(*self._running.values(), return_exceptions=True)
            await self._http.close()
            return outbox.take_report()
        outbox.answer(order.granted, True)
        outbox.answer(order.refused, False)
        for job in order.jobs:
            self._running[job.id] = asyncio.create_task(self._run(job))
        await asyncio.sleep(0)
        longest = LONGEST_GATHER_METERED_S if outbox.metered else LONGEST_GATHER_S
        await asyncio.sleep(min(longest, GATHER_S_PER_JOB * len(self._running)))
        if not outbox.news.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    outbox.news.wait(), LONGEST_GATHER_METERED_S if outbox.waiting else IDLE_S
                )
        return outbox.take_report()

    def _heed(self, bulletin: Bulletin) -> None:
        self._outbox.metered |= bulletin.metered
        for name, client in self._clients.items():
            client.expected_served = bulletin.served.get(name)
            if name in bulletin.parked:
                client.park(bulletin.parked[name])

    async def _run(self, job: Job) -> None:
        account = Account()
        try:
            result = await getattr(self._stages, job.stage)(job.item, account)
        except OutOfBudget:
            result = Result("out_of_budget")
        except asyncio.CancelledError:
            result = Result("cancelled")
        except Exception:  # a bug of ours must not take the other dialogues with it; the coordinator shows it
            result = Result("crashed", detail=traceback.format_exc())
        del self._running[job.id]
        self._outbox.report.finished.append(Finished(job.id, result, account.charged_usd))
        self._outbox.news.set()
