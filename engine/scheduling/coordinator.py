"""The head of a run: hands out jobs and permits, and passes what comes back to the writer."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from math import ceil

from sagebench.engine.models.faults import Fault
from sagebench.engine.scheduling.backlog import Backlog
from sagebench.engine.scheduling.budget import Budget
from sagebench.engine.scheduling.inquiry import Inquiry
from sagebench.engine.scheduling.lane import Lane, Permit
from sagebench.engine.scheduling.messages import Finished, Job, Order, Report, Result, Settlement, next_job_id
from sagebench.engine.scheduling.progress import Observer, Progress, RunStatus
from sagebench.engine.scheduling.roster import Roster
from sagebench.engine.scheduling.setup import Selection, Setup
from sagebench.engine.scheduling.work import Work
from sagebench.engine.store import ledger
from sagebench.engine.store.history import History
from sagebench.engine.store.manifest import Manifest
from sagebench.engine.store.records import Table
from sagebench.engine.store.writer import Writer

LONGEST_BURST_S = 0.3
LOSSES_PER_JOB = 3
CRASHES_TO_STOP = 10
FAILURES_TO_PARK = 20  # in a row, of a plug-in or a grader: no outage, yet each is paid for

_TABLES: dict[str, Table] = {"dialogue": "dialogues", "verdict": "verdicts", "question": "answers"}


@dataclass(eq=False)
class Seat:
    """The coordinator's view of one worker."""

    jobs: dict[int, Job] = field(default_factory=dict)
    load: int = 0
    permits: dict[int, Permit] = field(default_factory=dict)  # granted, and not settled yet
    order: Order = field(default_factory=Order)
    edition: int = 0


class Coordinator:
    def __init__(
        self,
        setup: Setup,
        task: Selection | Inquiry,
        history: History,
        manifest: Manifest,
        writer: Writer,
        observer: Observer,
    ) -> None:
        self.setup = setup
        self.observer = observer
        self.draining = False  # begin no more dialogues
        self.cancelled = False  # and drop those in flight
        self.interrupted = False  # at the user's wish
        self._manifest = manifest
        self._writer = writer
        self._seats: list[Seat] = []
        self._losses: Counter[object] = Counter()
        self._plugin_failures: Counter[str] = Counter()
        self._recorded = 0
        self.roster = Roster(setup.models, manifest.served, self._remember_served, observer)

        self._budget = None
        if (limit := setup.sweep.budget_usd) is not None:
            before = ledger.spent(writer.folder, history.spent_by_session(setup.models))
            self._budget = Budget(limit, before, lambda usd: ledger.commit(writer.folder, setup.session, usd))
        self._lanes: dict[str, Lane] = {}
        for model in setup.models.values():
            endpoint = model.endpoint
            if endpoint.name not in self._lanes:
                ceiling = max(setup.sweep.concurrency, len(setup.judges))
                self._lanes[endpoint.name] = Lane(endpoint.settings, ceiling, self._budget, self._answer)
            if self._lanes[endpoint.name].limited or (
                self._budget and model.price and model.price.worst_case(1, 1)
            ):
                self.roster.meter(endpoint.name)
        self._work: Work = (
            task if isinstance(task, Inquiry) else Backlog(setup, task, history, self._lanes, self._budget)
        )
        self.called = frozenset(self._work.models_to_call() & setup.models.keys())
        self._preflights = sorted(self.called)
        self.roster.unchecked.update(self._preflights)
        spent = self._budget.spent if self._budget else 0.0
        self._progress = Progress(0, 0, limit, spent, parked=self.roster.parked)

    @property
    def progress(self) -> Progress:
        self._progress.total, self._progress.done = self._work.total, self._work.done
        return self._progress

    @property
    def finished(self) -> bool:
        """Nothing is running, and nothing more can begin."""
        if any(seat.jobs for seat in self._seats):
            return False
        if self.cancelled:
            return True
        return not self._work.has_more(self.roster.parked.keys().isdisjoint, self.draining)

    async def serve_permits(self) -> None:
        await asyncio.gather(*(lane.serve() for lane in self._lanes.values()), asyncio.Event().wait())

    def park(self, model: str, reason: str, whole_endpoint: bool = False) -> None:
        if parked := self.roster.park(model, reason, whole_endpoint):
            for lane in self._lanes.values():
                lane.withdraw(lambda permit: permit.ask.model in parked)
            self._work.heed_parking(parked)

    def join(self) -> Seat:
        self._seats.append(Seat())
        self._progress.workers = len(self._seats)
        return self._seats[-1]

    def leave(self, seat: Seat) -> None:
        """Whatever the worker still held is done again elsewhere, and its open calls count at their worst."""
        self._seats.remove(seat)
        self._progress.workers = len(self._seats)
        for lane in self._lanes.values():
            lane.withdraw(lambda permit: permit.holder is seat)
        for ticket, permit in seat.permits.items():
            charged = 0.0 if ticket in seat.order.granted else permit.ask.worst_usd
            self._lane(permit.ask.model).settle(
                permit, Settlement(ticket, Fault.CANCELLED, None, None, charged)
            )
            self._progress.spent_usd += charged
        for job in list(seat.jobs.values()):
            self._release(seat, job, Result("worker_lost"), 0.0)
            key = job.stage, hash(job.item)
            self._losses[key] += 1
            if self._losses[key] >= LOSSES_PER_JOB:
                self._fail("worker_lost", f"its worker died {LOSSES_PER_JOB} times")
                if job.stage == "preflight":
                    self.park(job.model, "workers died during its preflight call")
            elif job.stage == "preflight":
                self._preflights.append(job.model)
            else:
                self._work.put_back(job)

    def order_for(self, seat: Seat) -> Order:
        order, seat.order = seat.order, Order()
        if self.cancelled or self.finished:
            seat.order.granted = order.granted  # never sent, so never spent
            return Order(cancel=True)
        self._prevent_burst(seat, order)
        concurrency = self.setup.sweep.concurrency
        share = ceil(concurrency / len(self._seats))
        free = concurrency - sum(each.load for each in self._seats)
        while free > 0 and seat.load < share and (job := self._next_job(free)):
            slots = self._work.slots(job)
            seat.jobs[job.id] = job
            seat.load += slots
            free -= slots
            self._progress.in_flight += job.stage != "preflight"
            order.jobs.append(job)
        if seat.edition != self.roster.edition:
            seat.edition, order.bulletin = self.roster.edition, self.roster.bulletin
        return order

    def receive(self, seat: Seat, report: Report) -> None:
        self._writer.add("calls", bytes(report.call_lines))
        self._progress.add(report.tallies)
        for model, reason, whole_endpoint in report.parks:
            self.park(model, reason, whole_endpoint)
        for settlement in report.settlements:
            permit = seat.permits.pop(settlement.ticket)
            self._lane(permit.ask.model).settle(permit, settlement)
        for ask in report.asks:
            self.roster.meter(self.setup.models[ask.model].endpoint.name)
            if ask.model in self.roster.parked:
                seat.order.refused.append(ask.ticket)
            else:
                self._lane(ask.model).ask(Permit(ask, seat))
        for finished in report.finished:
            self._finish(seat, finished)

    def close_ledger(self) -> None:
        if self._budget:
            self._budget.close()

    def ending(self) -> RunStatus:
        progress, parked = self.progress, self.roster.parked
        if progress.done == progress.total and not self._work.has_more(lambda _: True, False):
            return "done"
        if self.interrupted:
            return "interrupted"
        used_up = self._budget is not None and self._budget.refused and self._budget.spent > 0
        if parked and not self._recorded and not used_up and self._work.all_blocked(parked):
            return "nothing_ran"
        stopped_short = not self.draining and self._work.could_go_on(parked)
        return "over_budget" if self._budget and (self._budget.refused or stopped_short) else "incomplete"

    def _prevent_burst(self, seat: Seat, order: Order) -> None:
        """A worker that has stalled must not make at once all the calls that were spaced out meanwhile."""
        permits, order.granted = [seat.permits[ticket] for ticket in order.granted], []
        first: dict[Lane, float] = {}
        for permit in permits:
            lane = self._lane(permit.ask.model)
            if lane.paced and permit.granted_at > first.setdefault(lane, permit.granted_at) + LONGEST_BURST_S:
                lane.take_back(seat.permits.pop(permit.ask.ticket))
            else:
                order.granted.append(permit.ask.ticket)

    def _next_job(self, free: int) -> Job | None:
        while self._preflights:
            if (model := self._preflights.pop()) in self.roster.unchecked:
                self.roster.begin_preflight()
                return Job(next_job_id(), "preflight", model, model)
        return self._work.next_job(self.roster.usable, free, not (self.draining or self._writer.backlogged))

    def _finish(self, seat: Seat, finished: Finished) -> None:
        job, result = seat.jobs[finished.job_id], finished.result
        self._release(seat, job, result, finished.charged_usd)
        if result.failure == "cancelled":
            return
        if job.stage == "preflight":
            if result.failure:
                self.park(job.model, result.detail or "the budget does not cover the worst case of one call")
            else:
                self.roster.passed(job.model, result.detail)
            if result.warning:
                self.observer.warn(f"{job.model}: {result.warning}")
            return
        self._writer.add(_TABLES[job.stage], result.line)
        self._recorded += bool(result.line)
        if result.failure:
            self._fail(result.failure, result.detail)
        never_answered = isinstance(self._work, Inquiry) and not self._work.answers
        if never_answered and self._progress.failures["unreadable"] >= FAILURES_TO_PARK:
            self.park(job.model, f"its first {FAILURES_TO_PARK} answers were unreadable: {result.detail}")
        if job.stage == "dialogue" and self.setup.plugins:
            self._watch_plugins(job.model, result)

    def _watch_plugins(self, service: str, result: Result) -> None:
        for name, its_failure in ((service, "endpoint_error"), (self.setup.user, "user_error")):
            if result.failure is None:
                del self._plugin_failures[name]
            elif result.failure == its_failure and name in self.setup.plugins:
                self._plugin_failures[name] += 1
                if self._plugin_failures[name] >= FAILURES_TO_PARK:
                    self.park(name, f"{FAILURES_TO_PARK} dialogues in a row failed. {result.detail}")

    def _fail(self, kind: str, detail: str | None) -> None:
        self._progress.failures[kind] += 1
        if detail:
            self._progress.errors.setdefault(kind, detail)
        if self._progress.failures["crashed"] >= CRASHES_TO_STOP:
            self.draining = True

    def _release(self, seat: Seat, job: Job, result: Result, charged_usd: float) -> None:
        del seat.jobs[job.id]
        seat.load -= self._work.slots(job)
        if job.stage != "preflight":
            self._progress.in_flight -= 1
            self._work.end(job, result, charged_usd, self.roster.parked)

    def _answer(self, permit: Permit, granted: bool) -> None:
        seat: Seat = permit.holder
        (seat.order.granted if granted else seat.order.refused).append(permit.ask.ticket)
        if granted:
            seat.permits[permit.ask.ticket] = permit

    def _lane(self, model: str) -> Lane:
        return self._lanes[self.setup.models[model].endpoint.name]

    def _remember_served(self, model: str, served: str) -> None:
        if self._manifest.served.get(model) != served:
            self._manifest.served[model] = served
            self._writer.save_manifest(self._manifest)
