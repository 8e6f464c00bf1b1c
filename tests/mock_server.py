"""A model server on loopback that speaks OpenAI's and Anthropic's protocols, and fails on demand.

`server.agents[model]` is a function of a `Request`. It returns text, a dict (sent as JSON text), a `Reply`,
a `Raw` response or one of the `Trouble`s. Models without an entry are `flawless`.
"""

import asyncio
import json
import random
import threading
import time
from dataclasses import dataclass, field
from enum import Enum

from aiohttp import web
from mock_agents import Request, flawless


@dataclass
class Reply:
    text: str | None
    finish: str = "stop"  # stop | cut_off | refusal
    reasoning: str | None = None
    served: str | None = None
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    delay: float = 0
    calls: tuple = ()  # pairs of a tool's name and its arguments; text goes as it is


@dataclass
class Raw:
    status: int
    body: object = "no luck"  # bytes go as they are, text as an error's message, anything else as JSON
    headers: dict = field(default_factory=dict)


class Trouble(Enum):
    RESET = "reset"
    HANG = "hang"


TRANSIENT_FAULTS = [
    Raw(429, "Rate limit reached", {"retry-after-ms": "20"}),
    Raw(500),
    Raw(529, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
    Trouble.RESET,
    Trouble.HANG,
    Raw(200, {"error": {"code": 502, "message": "Provider returned an error"}}),
    Raw(200, b'{"choices": [{"message": {"cont'),
    Raw(200, b"null"),
]


class MockServer:
    def __init__(self, ssl_context=None, loop=None):
        """It serves from a thread of its own, or else whenever the given loop runs."""
        self.agents = {}
        self.requests = []
        self.latency = 0.0
        self.fault_rate = 0.0
        self.in_flight = self.peak = 0
        self._random = random.Random(0)
        self._loop, self._threaded = loop or asyncio.new_event_loop(), loop is None
        if self._threaded:
            threading.Thread(target=self._loop.run_forever, daemon=True).start()
        port = self._wait(self._start(ssl_context))
        self.origin = f"{'https' if ssl_context else 'http'}://127.0.0.1:{port}"
        self.url = f"{self.origin}/v1"

    def close(self):
        self._wait(self._runner.cleanup())
        if self._threaded:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def seen(self, role=None, model=None):
        return [each for each in self.requests if role in (None, each.role) and model in (None, each.model)]

    def _wait(self, coroutine):
        if not self._threaded:
            return self._loop.run_until_complete(coroutine)
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self, ssl_context):
        self._runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=ssl_context, backlog=1024).start()
        return self._runner.addresses[0][1]

    async def _handle(self, http):
        data = await http.read()
        headers = {name.lower(): value for name, value in http.headers.items()}
        request = Request(http.raw_path, headers, json.loads(data), time.monotonic())
        self.requests.append(request)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            if self._random.random() < self.fault_rate:
                answer = self._random.choice(TRANSIENT_FAULTS)
            else:
                answer = self.agents.get(request.model, flawless)(request)
            if isinstance(answer, str | dict):
                answer = Reply(answer if isinstance(answer, str) else json.dumps(answer))
            if isinstance(answer, Reply):  # billed even if the client has gone by the time it is ready
                request.input_tokens = len(data) // 4
                request.output_tokens = len(answer.text or "") // 4 + answer.reasoning_tokens
                await asyncio.sleep(self.latency + answer.delay)
            return await self._respond(http, request, answer)
        finally:
            self.in_flight -= 1

    async def _respond(self, http, request, answer):
        if answer is Trouble.HANG:
            await asyncio.sleep(3600)
        if answer is Trouble.RESET:
            http.transport.abort()
            return web.Response()
        if isinstance(answer, Raw):
            request.status = answer.status
            body = {"error": {"message": answer.body}} if isinstance(answer.body, str) else answer.body
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            return web.Response(
                status=answer.status, body=body, headers=answer.headers, content_type="application/json"
            )
        request.status = 200
        whole, events = (_anthropic if http.path.endswith("/messages") else _openai)(request, answer)
        if not request.body.get("stream"):
            return web.json_response(whole)
        lines = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
        stream = "".join(
            f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(lines, events, strict=True)
        )
        return web.Response(
            text=stream + ("" if "type" in whole else "data: [DONE]\n\n"), content_type="text/event-stream"
        )


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _calls(request, reply):
    for index, (name, arguments) in enumerate(reply.calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        yield f"call_{len(request.messages)}_{index}", name, text


def _openai(request, reply):
    finish = {"stop": "stop", "cut_off": "length", "refusal": "content_filter"}[reply.finish]
    head = {"id": "chatcmpl-1", "created": 1, "model": reply.served or request.model}
    usage = {
        "prompt_tokens": request.input_tokens,
        "completion_tokens": request.output_tokens,
        "total_tokens": request.input_tokens + request.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
    }
    message = {"role": "assistant", "content": reply.text, "reasoning_content": reply.reasoning}
    deltas = [message | {"content": ""}, *({"content": half} for half in _halves(reply.text or ""))]
    for index, (call_id, name, arguments) in enumerate(_calls(request, reply)):
        finish = "tool_calls" if finish == "stop" else finish
        call = {"id": call_id, "type": "function", "extra_content": {"signature": "s"}}
        message.setdefault("tool_calls", []).append(
            call | {"function": {"name": name, "arguments": arguments}}
        )
        deltas.append({"tool_calls": [call | {"index": index, "function": {"name": name, "arguments": ""}}]})
        deltas += (
            {"tool_calls": [{"index": index, "function": {"arguments": half}}]} for half in _halves(arguments)
        )
    choice = {"index": 0, "message": message, "finish_reason": finish}
    chunks = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    chunks.append([{"index": 0, "delta": {}, "finish_reason": finish}])
    events = [head | {"object": "chat.completion.chunk", "choices": choices} for choices in chunks]
    if request.body.get("stream_options", {}).get("include_usage"):
        events.append(events[-1] | {"choices": [], "usage": usage})
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def _anthropic(request, reply):
    stop = {"stop": "end_turn", "cut_off": "max_tokens", "refusal": "refusal"}[reply.finish]
    usage = {
        "input_tokens": request.input_tokens - reply.cached_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": request.output_tokens,
        "output_tokens_details": {"thinking_tokens": reply.reasoning_tokens},
    }
    blocks = [{"type": "thinking", "thinking": reply.reasoning, "signature": "s"}] if reply.reasoning else []
    blocks += [{"type": "text", "text": reply.text}] if reply.text else []
    whole = {"id": "msg_1", "type": "message", "role": "assistant", "model": reply.served or request.model}
    events = [
        {"type": "message_start", "message": whole | {"content": [], "usage": usage | {"output_tokens": 1}}}
    ]
    for index, block in enumerate(blocks):
        kind = block["type"]
        empty = block | {kind: ""} | ({"signature": ""} if kind == "thinking" else {})
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        for half in _halves(block[kind]):
            events.append(
                {
                    "type": "content_block_delta",
                    "index": index,
                    "delta": {"type": f"{kind}_delta", kind: half},
                }
            )
        if kind == "thinking":
            events.append(events[-1] | {"delta": {"type": "signature_delta", "signature": "s"}})
        events.append({"type": "content_block_stop", "index": index})
    for index, (call_id, name, arguments) in enumerate(_calls(request, reply), len(blocks)):
        stop = "tool_use" if stop == "end_turn" else stop
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        blocks.append(block | {"input": json.loads(arguments)})
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        for half in _halves(arguments):
            delta = {"type": "input_json_delta", "partial_json": half}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events.append(
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop},
            "usage": {"output_tokens": request.output_tokens},
        }
    )
    events.append({"type": "message_stop"})
    return whole | {"content": blocks, "stop_reason": stop, "usage": usage}, events
