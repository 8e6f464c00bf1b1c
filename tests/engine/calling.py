"""Calling one model client against a server on loopback."""

import asyncio
import json
from pathlib import Path

from mock_server import Reply

from sagebench.engine.models.catalog import Catalog
from sagebench.engine.models.client import CallContext, Client
from sagebench.engine.models.faults import CallFailed
from sagebench.engine.models.settings import EndpointSettings, ModelSettings
from sagebench.engine.models.transport import Transport, open_session
from sagebench.engine.runtime.outbox import Outbox

KEY = "sk-secret/0123456789"
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Héllo 你好"}]
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
RICH = Reply(
    "Fine, thanks 😀", reasoning="Let me think.", cached_tokens=7, reasoning_tokens=5, served="m-2026"
)


class Unmetered(Outbox):
    def needs_permit(self, model):
        return False


class CallResult:
    def __init__(self, results, report):
        self.results, self.result, self.parks = results, results[-1], report.parks
        self.calls = [json.loads(line) for line in report.call_lines.splitlines()]


def call(server, endpoint=None, model=None, times=1, environment=None):
    settings = {"base_url": server.url, "api_key_env": "KEY", "retry_wait_s": 0.001, **(endpoint or {})}
    models = {"m": ModelSettings(endpoint="e", **(model or {}))}
    resolved = Catalog({"e": EndpointSettings(**settings)}, models, Path()).model("m")

    async def run():
        outbox, results = Unmetered(1), []
        async with open_session() as session:
            client = Client(
                resolved, Transport(resolved, session, {"KEY": KEY, **(environment or {})}), outbox
            )
            for number in range(times):
                try:
                    results.append(
                        await client.complete(
                            "service", client.request("service", SCHEMA), MESSAGES, CallContext(str(number))
                        )
                    )
                except CallFailed as failure:
                    results.append(failure)
        return CallResult(results, outbox.take_report())

    return asyncio.run(run())


def in_turn(*answers):
    remaining = list(answers)
    return lambda request: remaining.pop(0) if len(remaining) > 1 else remaining[0]
