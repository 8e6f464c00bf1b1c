"""The check of each model before a run spends on it."""

import asyncio

from sagebench.engine.models.bot_settings import BotSettings
from sagebench.engine.models.client import CallContext, Client
from sagebench.engine.models.faults import NOT_DELIVERED, CallFailed
from sagebench.engine.models.structured import closed_object
from sagebench.engine.runtime.messages import Result
from sagebench.engine.runtime.setup import Setup
from sagebench.engine.runtime.tool_probe import ServingFault, probe_tools
from sagebench.engine.simulation.bot import BotAgent

_PROMPT = 'This is a connection test. Answer with this JSON and nothing else: {"ok": true}'
_SCHEMA = closed_object(ok={"type": "boolean"})


async def preflight(client: Client, setup: Setup, context: CallContext) -> Result:
    """One small call with the real parameters, and for an agent that is to use tools, a round trip with one."""
    model, sweep, warning = client.model, setup.sweep, None
    uses_tools = setup.simulates and model.name in sweep.service and setup.mode(model.name).calls_tools
    try:
        if model.bot and model.bot.send:
            await _greet(client, model.bot, setup, context)
            return Result()
        request = client.request("preflight", _SCHEMA)
        answer = await client.complete("preflight", request, [{"role": "user", "content": _PROMPT}], context)
        if uses_tools and model.settings.tool_protocol == "native":
            warning = await probe_tools(client, context)
    except (CallFailed, ServingFault) as failure:
        return Result("endpoint_error", detail=str(failure))
    return Result(detail=answer.served_model, warning=warning)


async def _greet(client: Client, bot: BotSettings, setup: Setup, context: CallContext) -> None:
    """A whole conversation of one turn, with a real record. After a transient fault it starts again."""
    generator = setup.plan.generators[setup.scenarios[0]]
    record = generator.case(next(iter(generator.targets)), 0).record
    for restarts_left in reversed(range(bot.max_restarts + 1)):
        service = BotAgent(client, bot, record, context, "preflight")
        try:
            if (await service.answer("Hello, this is a connection test.")).format_error:
                raise ServingFault("its reply is empty. Check `reply` under its `send`.")
            return
        except CallFailed as failure:
            if not restarts_left or not failure.transient or failure.fault in NOT_DELIVERED:
                raise
        finally:
            await service.close(notify_bot=True)
        await asyncio.sleep(bot.retry_wait_s)
