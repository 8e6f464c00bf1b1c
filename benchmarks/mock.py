"""A model server that costs next to nothing: canned answers after a fixed delay.

Usage: python -m benchmarks.mock LATENCY. It prints its port. GET /stats reports and resets its counts.
"""

import asyncio
import gc
import json
import re
import resource
import sys
import time

_LENGTH = re.compile(rb"(?i)content-length: *(\d+)")
_GRADES = {
    "linguistic_quality": 9,
    "anthropomorphism_emotion": 6,
    "content_utility": 6,
    "user_satisfaction": 6,
    "instruction_compliance": 9,
}
_CHAT = (
    "Thank you for explaining that. I have looked at your account, and I can take care of this for you now. "
    "You will get a confirmation shortly. Is there anything else that I can do for you today?"
)
_CUSTOMER = "Message @@@@@@@@: I have thought it over, and I would like to go ahead. Can you tell me what happens next?"
_TELECOM = {
    "ConsumptionType": "Enquiry",
    "ApplicationTendency": "Reject",
    "ConsumptionProfile": "Data",
    "EmotionTag": "Calm",
}
_COURSES = {
    "DescriptionClear": True,
    "QuestionRelevance": False,
    "EmotionTendency": "Calm",
    "ResolveDependency": "LowDependency",
    "RepeatedRaised": False,
    "RegardingRefund": False,
}


def _response(body: object) -> bytes:
    data = json.dumps(body).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (
        len(data),
        data,
    )


def _completion(model: str, content: object) -> bytes:
    message = {"role": "assistant", "content": content if isinstance(content, str) else json.dumps(content)}
    usage = {"prompt_tokens": 1200, "completion_tokens": 100, "total_tokens": 1300}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return _response(
        {
            "id": "c",
            "object": "chat.completion",
            "created": 1,
            "model": model,
            "choices": [choice],
            "usage": usage,
        }
    )


def _answers(labels: dict[str, object], path: str, finals: dict[str, str]) -> dict[bytes, bytes]:
    service = {"classification_output": labels, "now_path": path.split(), "finals": finals, "chat": _CHAT}
    contents = {"user": _CUSTOMER, "service": service}
    contents |= {f"judge{number}": {"classification": labels, "chat_quality": _GRADES} for number in range(3)}
    return {name.encode(): _completion(name, content) for name, content in contents.items()}


_BY_SCENARIO = (
    _answers({**_TELECOM}, "step1 step2 step3 step6", {"Action": "GoodBye"}),
    _answers({**_COURSES}, "step1 step2 step3 step6 step7", {"Action": "PLAN", "PLAN": "PLAN_F"}),
)
_MODEL = re.compile(rb'"model": ?"(\w+)"')


class Counts:
    def __init__(self) -> None:
        self.calls = self.request_bytes = self.in_flight = self.peak = 0
        self.first = self.last = 0.0


class Connection(asyncio.Protocol):
    latency = 0.0
    counts = Counts()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport
        self.buffer = b""

    def data_received(self, data: bytes) -> None:
        self.buffer = data = self.buffer + data
        if (end := data.find(b"\r\n\r\n")) < 0:
            return
        if data.startswith(b"GET"):
            self.transport.write(_response(vars(Connection.counts)))
            self.buffer, Connection.counts = b"", Counts()
            return
        if len(data) < end + 4 + int(_LENGTH.search(data, 0, end)[1]):
            return
        self.buffer, counts = b"", Connection.counts
        answer = _BY_SCENARIO[b"learner" in data][_MODEL.search(data, end)[1]]
        if b"connection test" in data:
            self.transport.write(answer)
            return
        counts.calls += 1
        counts.request_bytes += len(data) - end - 4
        counts.in_flight += 1
        counts.peak = max(counts.peak, counts.in_flight)
        counts.first = counts.first or time.monotonic()
        answer = answer.replace(b"@@@@@@@@", b"%08d" % counts.calls)  # or every dialogue would end as a loop
        asyncio.get_running_loop().call_later(self.latency, self._answer, answer, counts)

    def _answer(self, answer: bytes, counts: Counts) -> None:
        counts.in_flight -= 1
        counts.last = time.monotonic()
        self.transport.write(answer)


async def _serve() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=16384)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    gc.set_threshold(100_000)
    Connection.latency = float(sys.argv[1])
    asyncio.run(_serve())
