"""The check of each model before a run spends on it."""

import asyncio

from sagebench.engine.agents.bot import BotService
from sagebench.engine.agents.shapes import closed_object
from sagebench.engine.agents.tool_probe import ServingFault, probe_tools
from sagebench.engine.models.bot_settings import BotSettings
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.faults import NOT_DELIVERED, CallFailed
from sagebench.engine.scheduling.messages import Result
from sagebench.engine.scheduling.setup import Setup

_PROMPT = 'This is a connection test. Answer with this JSON and nothing else: {"ok": true}'
_SCHEMA = closed_object(ok={"type": "boolean"})


async def preflight(client: Client, setup: Setup, account: Account) -> Result:
    """One small call with the real parameters, and for an agent that is to use tools, a round trip with one."""
    model, sweep, warning = client.model, setup.sweep, None
    uses_tools = setup.talks and sweep.mode == "tools" and model.name in sweep.service
    try:
        if model.bot and model.bot.send:
            await _greet(client, model.bot, setup, account)
            return Result()
        request = client.request("preflight", _SCHEMA)
        answer = await client.complete("preflight", request, [{"role": "user", "content": _PROMPT}], account)
        if uses_tools and model.settings.tool_protocol == "native":
            warning = await probe_tools(client, account)
    except (CallFailed, ServingFault) as failure:
        return Result("endpoint_error", detail=str(failure))
    return Result(detail=answer.served_model, warning=warning)


async def _greet(client: Client, bot: BotSettings, setup: Setup, account: Account) -> None:
    """A whole conversation of one turn, with a real record. A passing fault gets a new conversation."""
    casebook = setup.plan.casebooks[setup.scenarios[0]]
    record = casebook.case(next(iter(casebook.targets)), 0).record
    for restarts_left in reversed(range(bot.max_restarts + 1)):
        service = BotService(client, bot, record, account, "preflight")
        try:
            if (await service.answer("Hello, this is a connection test.")).breach:
                raise ServingFault("its reply is empty. Check `reply` under its `send`.")
            return
        except CallFailed as failure:
            if not restarts_left or not failure.transient or failure.fault in NOT_DELIVERED:
                raise
        finally:
            await service.close(politely=True)
        await asyncio.sleep(bot.retry_wait_s)
