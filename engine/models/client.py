"""Calling a model: the one retry layer, with a permit before and a record after every attempt."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import orjson

from sagebench.engine.models.catalog import Model, Role
from sagebench.engine.models.faults import (
    MAYBE_BILLED,
    NOT_DELIVERED,
    PARKS_ENDPOINT,
    PARKS_MODEL,
    CallFailed,
    Fault,
    OutOfBudget,
)
from sagebench.engine.models.transport import Transport
from sagebench.engine.models.wire import ChatMessage, Completion
from sagebench.engine.store.records import Call

LONGEST_BACKOFF = 16  # times retry_wait_s
# Throttling counts as an outage only after this long without any answer: more than a per-minute window.
THROTTLED_PATIENCE = 240  # times retry_wait_s
PREFLIGHT_ATTEMPTS = 7
PREFLIGHT_CONNECTS = 3
FAILURES_TO_PARK = 3

Send = Callable[[], Awaitable[Completion]]  # one attempt


@dataclass(slots=True)
class CallContext:
    """The job that calls are made for, and what they have cost."""

    dialogue_id: str | None = None
    service_model: str | None = None
    agent_style: str | None = None
    turn: int | None = None
    charged_usd: float = 0.0


class CallGate(Protocol):
    """A client's link to the rest of the run."""

    session: int

    def needs_permit(self, model: Model) -> bool: ...

    async def permit(self, model: Model, request_bytes: int, worst_usd: float) -> int | None:
        """Waits for the endpoint's limits and the budget. Returns a ticket, or None if refused."""

    def record(self, call: Call, ticket: int | None) -> None: ...

    def park(self, model: Model, reason: str, whole_endpoint: bool) -> None: ...


class Client:
    def __init__(self, model: Model, transport: Transport, gate: CallGate) -> None:
        self.model = model
        self.wire = transport.wire
        self.expected_served: str | None = None
        self.transport = transport
        self._gate = gate
        self._parked: str | None = None
        self._wake = asyncio.Event()
        self._last_answer = time.monotonic()
        self._failures_in_a_row = 0

    def park(self, reason: str) -> None:
        """Fails every call from now on, those waiting to retry included."""
        self._parked = self._parked or reason
        self._wake.set()

    def request(self, role: Role, schema: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The part of a request that stays the same from call to call."""
        model = self.model
        options = self.wire.options(model.stream, model.settings.structured_output, schema)
        request = {"model": model.id, **options}
        for key, value in model.params[role].items():
            request[key] = options[key] | value if key == "output_config" and key in options else value
        return request

    async def complete(
        self, role: str, request: Mapping[str, Any], messages: Sequence[ChatMessage], context: CallContext
    ) -> Completion:
        body = orjson.dumps({**request, **self.wire.conversation(messages)})
        return await self.call(
            role, partial(self.transport.send, body, hash(context.dialogue_id)), len(body), context
        )

    async def call(self, role: str, send: Send, request_bytes: int, context: CallContext) -> Completion:
        """Raises CallFailed once retrying is pointless, and OutOfBudget."""
        attempt, first_failure = 0, 0.0
        while True:
            attempt += 1
            try:
                return await self.attempt(role, send, request_bytes, context, attempt)
            except CallFailed as failure:
                if failure.fault is Fault.REFUSAL:
                    return Completion(failure.message, finish="refusal")
                if (
                    self.model.bot
                    and (role != "preflight" or self.model.bot.send)
                    and failure.transient
                    and failure.fault not in NOT_DELIVERED
                ):
                    raise  # the bot may have acted on it, so the dialogue starts afresh instead
                first_failure = first_failure or time.monotonic()
                delay = self._retry_delay(failure, role, attempt, first_failure)
                if delay is None:
                    self.give_up(failure, role)
                    raise
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), delay)

    async def attempt(
        self, role: str, send: Send, request_bytes: int, context: CallContext, attempt: int
    ) -> Completion:
        """One try, which parks nothing."""
        model, gate = self.model, self._gate
        price = model.price
        worst = None if price is None else price.worst_case(request_bytes, model.max_tokens or 0)
        ticket = None
        if not self._parked and gate.needs_permit(model):
            ticket = await gate.permit(model, request_bytes, worst or 0.0)
            if ticket is None and not self._parked:
                raise OutOfBudget
        if self._parked and ticket is None:
            raise CallFailed(Fault.PARKED, self._parked)
        call = Call(
            gate.session,
            role,
            model.name,
            model.endpoint.name,
            context.dialogue_id,
            context.service_model,
            context.agent_style,
            context.turn,
            attempt,
            time.time(),
            status=Fault.CANCELLED,
            charged_usd=worst,
        )
        started = time.monotonic()
        try:
            completion = await send()
            self._note_answer(call, completion)
            return completion
        except CallFailed as failure:
            call.status, call.http_status, call.error = failure.fault, failure.http_status, failure.message
            if failure.fault not in MAYBE_BILLED and failure.http_status != 200:
                call.cost_usd = call.charged_usd = 0.0
            raise
        finally:
            call.latency_ms = (time.monotonic() - started) * 1000
            if worst == 0:
                call.cost_usd = 0.0
            context.charged_usd += call.charged_usd or 0.0
            gate.record(call, ticket)

    def _note_answer(self, call: Call, completion: Completion) -> None:
        call.status, call.http_status = "ok", 200
        call.served_model, call.finish_reason = completion.served_model, completion.finish
        if (usage := completion.usage) is not None:
            (
                call.uncached_input_tokens,
                call.cache_read_tokens,
                call.cache_write_tokens,
                call.visible_output_tokens,
                call.reasoning_tokens,
            ) = usage
            if self.model.price is not None:
                call.cost_usd = call.charged_usd = self.model.price.cost(usage)
        expected, served = self.expected_served, completion.served_model
        if served != expected and served and expected:
            raise CallFailed(
                Fault.WRONG_MODEL,
                f"the server now serves {served!r}, but {expected!r} answered to this name earlier in the run. "
                "Serve that again, give this one a name of its own, or set served_model_may_vary.",
                200,
            )
        self._last_answer = time.monotonic()
        # A bot's open and close requests do not show that it can answer.
        if completion.text or not self.model.bot:
            self._failures_in_a_row = 0

    def _retry_delay(
        self, failure: CallFailed, role: str, attempt: int, first_failure: float
    ) -> float | None:
        settings, now = self.model.endpoint.settings, time.monotonic()
        allowed = settings.max_attempts
        if role == "preflight":
            allowed = min(
                allowed, PREFLIGHT_CONNECTS if failure.fault is Fault.UNREACHABLE else PREFLIGHT_ATTEMPTS
            )
        patient = (
            failure.fault is Fault.RATE_LIMITED
            and role != "preflight"
            and now - max(self._last_answer, first_failure) < THROTTLED_PATIENCE * settings.retry_wait_s
        )
        if not failure.transient or (attempt >= allowed and not patient):
            return None
        backoff = settings.retry_wait_s * min(2 ** (attempt - 1), LONGEST_BACKOFF) * random.uniform(0.75, 1)
        # Jitter only lengthens a wait that the server asked for. One of 0 s must not make a busy loop.
        delay = failure.retry_after * random.uniform(1, 1.1) if failure.retry_after else backoff
        if now + delay - first_failure > settings.retry_deadline_s:
            if failure.retry_after:
                failure.message += (
                    f" It asks for a wait of {failure.retry_after:.0f} s, past retry_deadline_s."
                )
            return None
        return delay

    def give_up(self, failure: CallFailed, role: str) -> None:
        fault = failure.fault
        if fault in (Fault.PARKED, Fault.CONVERSATION_CLOSED) or (
            fault is Fault.CONTEXT_OVERFLOW and role != "preflight"
        ):
            return
        # One request that always fails is that dialogue's trouble. Several, with no answer between, is an outage.
        self._failures_in_a_row += 1
        hopeless = role == "preflight" or self._failures_in_a_row >= FAILURES_TO_PARK
        long_wait = (failure.retry_after or 0) > self.model.endpoint.settings.retry_deadline_s
        if hopeless or long_wait or fault in PARKS_MODEL or fault in PARKS_ENDPOINT:
            self.park(str(failure))
            if role != "preflight" or fault in PARKS_ENDPOINT:  # a failed preflight reports itself
                self._gate.park(self.model, str(failure), fault in PARKS_ENDPOINT)
