"""How much the driver's two shared parts can serve, each alone on one core."""

import asyncio
import shutil
import time
from pathlib import Path

import orjson
import pyarrow.parquet as pq

from sagebench.engine.models.settings import EndpointSettings
from sagebench.engine.runtime.budget import Budget
from sagebench.engine.runtime.limiter import EndpointLimiter, Permit
from sagebench.engine.runtime.messages import PermitRequest, Settlement
from sagebench.engine.store.folder import RunFolder
from sagebench.engine.store.records import TABLES
from sagebench.engine.store.writer import Writer

PERMITS = 200_000
FLUSHES = 10


def writer_dialogues_per_second(run: Path) -> float:
    """Writes a real run's records again, several times over, with their calls and verdicts, and compacts them."""
    with RunFolder(run).snapshot() as snapshot:
        rows = {table: pq.read_table(files).to_pylist() for table, files in snapshot.files.items()}
    lines = {table: b"\n".join(map(orjson.dumps, rows[table])) for table in TABLES}
    folder = RunFolder(run.with_name("rewritten"))
    with folder.storage.writing():
        writer, started = Writer(folder), time.perf_counter()
        for _ in range(FLUSHES):
            for table in TABLES:
                writer.append_part(table, lines[table])
        writer.compact()
        seconds = time.perf_counter() - started
    shutil.rmtree(folder.location)
    return FLUSHES * len(rows["dialogues"]) / seconds


async def limiter_permits_per_second() -> float:
    """Through all three limits and a budget, none of which binds."""
    limits = EndpointSettings(requests_per_minute=1e9, tokens_per_minute=1e13, max_concurrency=1000)
    granted: list[Permit] = []
    limiter = EndpointLimiter(
        limits, 1000, Budget(1e9, 0, lambda _: None), lambda permit, _: granted.append(permit)
    )
    serving, started = asyncio.create_task(limiter.serve()), time.perf_counter()
    for _ in range(PERMITS // 100):
        for ticket in range(100):
            limiter.enqueue(Permit(PermitRequest(ticket, "model", 5000, 0.01), None))
        while len(granted) < 100:
            await asyncio.sleep(0)
        while granted:
            limiter.settle(granted.pop(), Settlement(0, "ok", 1200, 100, 0.001))
    serving.cancel()
    return PERMITS / (time.perf_counter() - started)
