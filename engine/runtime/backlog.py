"""The work that is left, and which of it comes next."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil

from sagebench.engine.runtime.budget import Budget
from sagebench.engine.runtime.forecast import Forecast
from sagebench.engine.runtime.limiter import EndpointLimiter
from sagebench.engine.runtime.messages import Job, Result, next_job_id
from sagebench.engine.runtime.setup import Selection, Setup
from sagebench.engine.runtime.work import Usable
from sagebench.engine.sampling.plan import Planned
from sagebench.engine.store.history import NO_VOTES, History
from sagebench.engine.store.records import RETRIED


@dataclass
class _Queue:
    """One service model's dialogues."""

    model: str
    planned: Iterator[Planned]
    left: int
    needs: frozenset[str]  # the models and plug-ins that it calls
    limiters: list[EndpointLimiter]
    begun: int
    running: int = 0
    again: list[Planned] = field(default_factory=list)


class Backlog:
    """Judging goes first, since it frees memory and finishes what is paid for. Then models take equal turns."""

    def __init__(
        self,
        setup: Setup,
        selection: Selection,
        history: History,
        limiters: Mapping[str, EndpointLimiter],
        budget: Budget | None,
    ) -> None:
        self._judges = frozenset(setup.judges) & setup.models.keys()
        self._concurrency = setup.sweep.concurrency
        begun = {
            m: sum(history.completed_by[m, each] for each in setup.scenarios) for m in setup.sweep.service
        }
        self._forecast = Forecast(setup, budget, begun, history.unjudged_by.total()) if budget else None
        self._judging = selection.judge
        self._queues: dict[str, _Queue] = {}
        for model in selection.models if selection.talk else ():
            needs = frozenset((model, setup.user)) & {*setup.models, *setup.plugins}
            self._queues[model] = _Queue(
                model,
                (
                    each
                    for each in setup.plan.dialogues(model, setup.scenarios)
                    if each.dialogue_id not in history.completed
                ),
                left=sum(map(setup.plan.size, setup.scenarios)) - begun[model],
                needs=needs,
                limiters=list(
                    {limiters[setup.models[name].endpoint.name] for name in needs & setup.models.keys()}
                ),
                begun=begun[model],
            )
        self._fresh: deque[tuple[str, tuple[bytes, bytes]]] = deque()
        self._stored = history.unjudged_dialogues(selection.models)
        self._stored_left = (
            sum(history.unjudged_by[model] for model in selection.models) if selection.judge else 0
        )
        self.done = sum(
            count for (model, _), count in history.completed_by.items() if model in selection.models
        )
        self.done -= self._stored_left
        self.total = self.done + sum(queue.left for queue in self._queues.values()) + self._stored_left

    def models_to_call(self) -> set[str]:
        needed = {name for queue in self._queues.values() if queue.left for name in queue.needs}
        return needed | (self._judges if self._judging and self.done < self.total else set())

    def could_go_on(self, parked: Collection[str]) -> bool:
        talk = any(queue.left and queue.needs.isdisjoint(parked) for queue in self._queues.values())
        return talk or (bool(self._fresh or self._stored_left) and self._judges.isdisjoint(parked))

    def all_blocked(self, parked: Collection[str]) -> bool:
        judges_out = self._judging and not self._judges.isdisjoint(parked)
        return all(
            not queue.needs.isdisjoint(parked) if queue.left else judges_out
            for queue in self._queues.values()
        )

    def slots(self, job: Job) -> int:
        return max(1, len(self._judges)) if job.stage == "verdict" else 1

    def has_more(self, usable: Usable, draining: bool) -> bool:
        talk = not draining and self._dialogue_due(usable, patient=True) is not None
        return talk or self._verdict_due(usable)

    def next_job(self, usable: Usable, free_slots: int, may_begin: bool) -> Job | None:
        if self._verdict_due(usable):
            return self._next_verdict() if free_slots >= min(len(self._judges), self._concurrency) else None
        due = self._dialogue_due(usable) if may_begin else None
        return None if due is None else self._next_dialogue(due)

    def end(self, job: Job, result: Result, charged_usd: float, parked: Collection[str]) -> None:
        talked = job.stage == "dialogue"
        if talked:
            queue = self._queues[job.model]
            queue.running -= 1
            for limiter in queue.limiters:
                limiter.release()
        if self._forecast:
            self._forecast.end(
                job.model if talked else None, charged_usd, None if result.failure else result.turns
            )
        if talked and not result.failure and self._judging:
            if self._judges.isdisjoint(parked):
                self._fresh.append((job.model, (result.line, NO_VOTES)))
        elif result.line and result.failure not in RETRIED:
            self.done += 1

    def put_back(self, job: Job) -> None:
        if job.stage == "dialogue":
            self._queues[job.model].left += 1
            self._queues[job.model].again.append(job.item)
        else:
            self._fresh.append((job.model, job.item))

    def heed_parking(self, parked: Collection[str]) -> None:
        if not self._judges.isdisjoint(parked):  # the transcripts are stored, and a later session judges them
            self._fresh.clear()
            self._stored_left = 0

    def _verdict_due(self, usable: Usable) -> bool:
        waiting = bool(self._fresh or self._stored_left)
        return waiting and usable(self._judges) and (self._forecast is None or self._forecast.may_judge())

    def _next_verdict(self) -> Job:
        if not self._fresh:
            self._stored_left -= 1
        model, item = self._fresh.popleft() if self._fresh else next(self._stored)
        if self._forecast:
            self._forecast.begin(None)
        return Job(next_job_id(), "verdict", model, item)

    def _dialogue_due(self, usable: Usable, patient: bool = False) -> str | None:
        """The model whose turn it is. With `patient`, one that merely has to wait counts too."""
        if len(self._fresh) > self._concurrency and not patient:
            return None
        queues = [queue for queue in self._queues.values() if queue.left and usable(queue.needs)]
        # No model takes more than its share of the slots, so a slow one cannot crowd out the others.
        share = ceil(self._concurrency / max(1, len(queues)))
        for queue in sorted(queues, key=lambda queue: (queue.running, queue.begun)):
            room = patient or (
                queue.running < share and all(limiter.has_room() for limiter in queue.limiters)
            )
            if room and (self._forecast is None or self._forecast.may_talk(queue.model)):
                return queue.model
        return None

    def _next_dialogue(self, model: str) -> Job:
        queue = self._queues[model]
        queue.left -= 1
        queue.running += 1
        queue.begun += 1
        for limiter in queue.limiters:
            limiter.admit()
        if self._forecast:
            self._forecast.begin(model)
        return Job(
            next_job_id(), "dialogue", model, queue.again.pop() if queue.again else next(queue.planned)
        )
