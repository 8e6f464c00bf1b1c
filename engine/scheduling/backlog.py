"""The work that is left, and which of it comes next."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from math import ceil

from sagebench.engine.planning.plan import Planned
from sagebench.engine.scheduling.forecast import Forecast
from sagebench.engine.scheduling.lane import Lane
from sagebench.engine.scheduling.messages import Job
from sagebench.engine.scheduling.setup import Selection, Setup
from sagebench.engine.store.history import NO_VOTES, History


@dataclass
class _Queue:
    """One service model's dialogues."""

    model: str
    planned: Iterator[Planned]
    left: int
    needs: frozenset[str]  # the models that it calls
    lanes: list[Lane]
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
        lanes: Mapping[str, Lane],
        forecast: Forecast | None,
    ) -> None:
        self.judges = frozenset(setup.judges) & setup.models.keys()
        self._concurrency = setup.sweep.concurrency
        self._forecast = forecast
        self._judging = selection.judge
        self._ids = count()
        self._queues: dict[str, _Queue] = {}
        for model in selection.models if selection.talk else ():
            needs = frozenset((model, setup.user)) & setup.models.keys()
            held = sum(history.held_by[model, scenario] for scenario in setup.scenarios)
            self._queues[model] = _Queue(
                model,
                (
                    each
                    for each in setup.plan.dialogues(model, setup.scenarios)
                    if each.dialogue_id not in history.held
                ),
                left=sum(map(setup.plan.size, setup.scenarios)) - held,
                needs=needs,
                lanes=list({lanes[setup.models[name].endpoint.name] for name in needs}),
                begun=held,
            )
        self._fresh: deque[tuple[str, tuple[bytes, bytes]]] = deque()
        self._stored = history.unjudged_dialogues(selection.models)
        self._stored_left = (
            sum(history.unjudged_by[model] for model in selection.models) if selection.judge else 0
        )

    @property
    def size(self) -> int:
        return sum(queue.left for queue in self._queues.values()) + len(self._fresh) + self._stored_left

    def models_to_call(self) -> set[str]:
        needed = {name for queue in self._queues.values() if queue.left for name in queue.needs}
        return needed | (self.judges if self._judging and self.size else set())

    def could_go_on(self, parked: Collection[str]) -> bool:
        """Whether any work is left that needs no parked model."""
        talk = any(queue.left and queue.needs.isdisjoint(parked) for queue in self._queues.values())
        return talk or (bool(self._fresh or self._stored_left) and self.judges.isdisjoint(parked))

    def all_blocked(self, parked: Collection[str]) -> bool:
        """Whether each service model that was asked for is held up by a parked model."""
        judges_out = self._judging and not self.judges.isdisjoint(parked)
        return all(
            not queue.needs.isdisjoint(parked) if queue.left else judges_out
            for queue in self._queues.values()
        )

    def slots(self, job: Job) -> int:
        """A job takes one slot of `concurrency` for each call that it makes at once."""
        return max(1, len(self.judges)) if job.stage == "verdict" else 1

    def preflight(self, model: str) -> Job:
        return Job(next(self._ids), "preflight", model, model)

    def verdict_due(self, usable: Callable[[frozenset[str]], bool]) -> bool:
        waiting = bool(self._fresh or self._stored_left)
        return waiting and usable(self.judges) and (self._forecast is None or self._forecast.may_judge())

    def next_verdict(self) -> Job:
        if not self._fresh:
            self._stored_left -= 1
        model, item = self._fresh.popleft() if self._fresh else next(self._stored)
        if self._forecast:
            self._forecast.begin(None)
        return Job(next(self._ids), "verdict", model, item)

    def dialogue_due(self, usable: Callable[[frozenset[str]], bool], patient: bool = False) -> str | None:
        """The model whose turn it is. With `patient`, one that merely has to wait counts too."""
        if len(self._fresh) > self._concurrency and not patient:
            return None
        queues = [queue for queue in self._queues.values() if queue.left and usable(queue.needs)]
        # No model takes more than its share of the slots, so a slow one cannot crowd out the others.
        share = ceil(self._concurrency / max(1, len(queues)))
        for queue in sorted(queues, key=lambda queue: (queue.running, queue.begun)):
            room = patient or (queue.running < share and all(lane.has_room() for lane in queue.lanes))
            if room and (self._forecast is None or self._forecast.may_talk(queue.model)):
                return queue.model
        return None

    def next_dialogue(self, model: str) -> Job:
        queue = self._queues[model]
        queue.left -= 1
        queue.running += 1
        queue.begun += 1
        for lane in queue.lanes:
            lane.admit()
        if self._forecast:
            self._forecast.begin(model)
        return Job(
            next(self._ids), "dialogue", model, queue.again.pop() if queue.again else next(queue.planned)
        )

    def end(self, job: Job, charged: float = 0.0, turns: int | None = None) -> None:
        if job.stage == "dialogue":
            queue = self._queues[job.model]
            queue.running -= 1
            for lane in queue.lanes:
                lane.release()
        if self._forecast and job.stage != "preflight":
            self._forecast.end(job.model if job.stage == "dialogue" else None, charged, turns)

    def put_back(self, job: Job) -> None:
        if job.stage == "dialogue":
            self._queues[job.model].left += 1
            self._queues[job.model].again.append(job.item)
        else:
            self._fresh.append((job.model, job.item))

    def add_transcript(self, model: str, line: bytes) -> None:
        self._fresh.append((model, (line, NO_VOTES)))

    def forget_transcripts(self) -> None:
        """They are stored, and a later session judges them."""
        self._fresh.clear()
        self._stored_left = 0
