"""Keeps actors on the cluster's nodes, and carries orders and reports between them and the coordinator."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sagebench.cluster.actor import AgentHost
from sagebench.engine.errors import InputError
from sagebench.engine.scheduling.coordinator import Coordinator, Seat
from sagebench.engine.scheduling.messages import Readiness

LOOK_FOR_NODES_S = 2.0
START_TIMEOUT_S = 600  # a node may have to install the runtime environment first
SILENCE_TIMEOUT_S = 120
NO_WORKERS_TIMEOUT_S = 300
FAILED_STARTS_PER_NODE = 2
DIALOGUES_PER_WORKER = 64  # fewer do not repay a process, unless `workers` asks for it
SPARE_FILES = 256


@dataclass(eq=False)
class _Member:
    node: str
    actor: Any
    seat: Seat | None = None


class Pool:
    def __init__(self, coordinator: Coordinator, environment: Mapping[str, str], embedded: bool) -> None:
        self._coordinator = coordinator
        self._environment = environment
        self._embedded = embedded
        self._setup = ray.put(coordinator.setup)
        self._members: list[_Member] = []
        self._failed_starts: Counter[str] = Counter()
        self._addresses: dict[str, str] = {}
        self._last_failure = "no node has a CPU"

    async def run(self) -> None:
        """Returns when the coordinator has nothing left to hand out, and every actor has reported."""
        tasks: set[asyncio.Task[None]] = set()
        try:
            tasks = {asyncio.create_task(self._serve(member)) for member in await self._start_first()}
            staffed_at = time.monotonic()
            while not self._coordinator.finished or any(member.seat for member in self._members):
                if not self._coordinator.finished:
                    tasks |= {asyncio.create_task(self._start_late(member)) for member in await self._hire()}
                if self._members:
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > NO_WORKERS_TIMEOUT_S:
                    self._coordinator.observer.warn(
                        f"No worker is left, and none can start: {self._last_failure}"
                    )
                    return
                if not tasks:
                    await asyncio.sleep(LOOK_FOR_NODES_S)
                    continue
                ended, tasks = await asyncio.wait(
                    tasks, timeout=LOOK_FOR_NODES_S, return_when=asyncio.FIRST_COMPLETED
                )
                for task in ended:
                    task.result()
        finally:
            for task in tasks:
                task.cancel()
            for member in list(self._members):
                self._dismiss(member)

    async def _start_first(self) -> list[_Member]:
        """Every node is checked before the first call, so that a missing key costs nothing."""
        members = await self._hire()
        if members and not self._embedded:
            nodes = ", ".join(sorted({self._addresses[member.node] for member in members}))
            self._coordinator.observer.note(f"Starting workers on {nodes}.")
        ready = await asyncio.gather(*map(self._start, members))
        started = [(member, readiness) for member, readiness in zip(members, ready, strict=True) if readiness]
        if members and not started:
            raise InputError(
                f"No actor could start. Is sagebench installed on every node? {self._last_failure}"
            )
        if not members:
            self._coordinator.observer.note("Waiting for a node with a CPU to join the cluster.")
        for member, readiness in started:
            for model in readiness.unusable.keys() & self._coordinator.roster.unchecked:
                self._coordinator.park(model, readiness.unusable[model] + self._where(member))
            self._check_open_files(member, readiness, len(started))
        for member, _ in started:
            member.seat = self._coordinator.join()
        return [member for member, _ in started]

    async def _start_late(self, member: _Member) -> None:
        if (readiness := await self._start(member)) is None:
            return
        if (
            lacking := (readiness.unusable.keys() & self._coordinator.called)
            - self._coordinator.roster.parked.keys()
        ):
            self._coordinator.observer.warn(
                f"A node stays unused: {readiness.unusable[min(lacking)]}{self._where(member)}."
            )
            self._failed_starts[member.node] = FAILED_STARTS_PER_NODE
            self._dismiss(member)
            return
        self._coordinator.observer.note(f"A worker has joined{self._where(member)}.")
        member.seat = self._coordinator.join()
        await self._serve(member)

    async def _start(self, member: _Member) -> Readiness | None:
        try:
            starting = member.actor.start.remote(self._setup, self._environment)
            readiness: Readiness = await asyncio.wait_for(starting, START_TIMEOUT_S)
        except (RayError, TimeoutError) as error:
            self._last_failure = _last_line(error)
            self._coordinator.observer.warn(
                f"A worker failed to start{self._where(member)}: {self._last_failure}"
            )
            self._failed_starts[member.node] += 1
            self._dismiss(member)
            return None
        return readiness

    async def _serve(self, member: _Member) -> None:
        coordinator, seat = self._coordinator, member.seat
        assert seat is not None
        try:
            while True:
                order = coordinator.order_for(seat)
                async with asyncio.timeout(SILENCE_TIMEOUT_S):
                    report = await member.actor.exchange.remote(order)
                coordinator.receive(seat, report)
                if order.cancel:
                    return
                await asyncio.sleep(0)  # lets the lanes answer what was just asked
        except (RayError, TimeoutError) as error:
            if not coordinator.cancelled:
                coordinator.observer.warn(
                    f"Lost a worker{self._where(member)}; its {len(seat.jobs)} unfinished tasks will run again. "
                    + _last_line(error)
                )
        finally:
            self._dismiss(member)

    def _dismiss(self, member: _Member) -> None:
        if member in self._members:
            self._members.remove(member)
            ray.kill(member.actor)
            if member.seat:
                self._coordinator.leave(member.seat)
                member.seat = None

    async def _hire(self) -> list[_Member]:
        """Starts the actors that are lacking, each on the node that has the fewest for its CPUs."""
        cpus = {}
        for node in await asyncio.to_thread(ray.nodes):
            self._addresses[node["NodeID"]] = node["NodeManagerAddress"]
            usable = node["Alive"] and self._failed_starts[node["NodeID"]] < FAILED_STARTS_PER_NODE
            if usable and (count := node["Resources"].get("CPU", 0)):
                cpus[node["NodeID"]] = count
        sweep = self._coordinator.setup.sweep
        worthwhile = max(len(cpus), ceil(sweep.concurrency / DIALOGUES_PER_WORKER))
        wanted = sweep.workers or min(ceil(sum(cpus.values())), worthwhile)
        hired = []
        while cpus:
            hosted = Counter(member.node for member in self._members)
            node = min(cpus, key=lambda node: (hosted[node] / cpus[node], -cpus[node]))
            # A node that joins gets an actor even if there are enough, unless `workers` fixes their number.
            if len(self._members) >= wanted and (sweep.workers or hosted[node]):
                break
            # No CPU is reserved: an actor mostly waits, and must not queue behind the servers that it calls.
            actor = ray.remote(AgentHost).options(
                num_cpus=0,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
                enable_task_events=False,
            )
            hired.append(_Member(node, actor.remote()))
            self._members.append(hired[-1])
        return hired

    def _check_open_files(self, member: _Member, readiness: Readiness, workers: int) -> None:
        progress, setup = self._coordinator.progress, self._coordinator.setup
        most = min(setup.sweep.concurrency, (progress.total - progress.done) * max(1, len(setup.judges)))
        needed = ceil(most / workers) + SPARE_FILES
        if self._coordinator.called and needed > readiness.open_files:
            raise InputError(
                f"A concurrency of {setup.sweep.concurrency:,} needs about {needed:,} open files in each of "
                f"{workers} workers, but the limit{self._where(member)} is {readiness.open_files:,}. "
                "Raise the hard limit (`ulimit -Hn`), add workers, or lower concurrency."
            )

    def _where(self, member: _Member) -> str:
        return "" if self._embedded else f" on node {self._addresses[member.node]}"


def _last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or ["It stopped answering."])[-1][:300]
