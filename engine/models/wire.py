"""What the wire protocols have in common."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict

import orjson

from sagebench.engine.models.prices import Usage

Finish = Literal["stop", "cut_off", "refusal"]


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(slots=True)
class Completion:
    text: str
    reasoning: str | None = None
    finish: Finish = "stop"
    served_model: str | None = None
    usage: Usage | None = None


class Wire(Protocol):
    """A wire protocol. Parsing raises ErrorInReply, or any lookup, type or value error on a broken reply."""

    def path(self, base_url: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def options(self, stream: bool, structured: str, schema: Mapping[str, Any] | None) -> dict[str, Any]:
        """The body's keys for streaming and structured output."""

    def conversation(self, messages: Sequence[Message]) -> dict[str, Any]: ...

    def parse(self, reply: Any) -> Completion: ...

    def join(self, events: Iterable[Any]) -> Any:
        """The reply that a stream's events add up to."""


def load_json(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        # Servers do cut an emoji in half. The lenient parser accepts that; storing it needs valid UTF-8.
        lenient = json.loads(data.decode(errors="replace"))
        return orjson.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))


def server_sent_events(body: bytes) -> Iterator[Any]:
    for line in body.splitlines():
        if line.startswith(b"data:") and (data := line[5:].strip()) and data != b"[DONE]":
            yield load_json(data)


def token_count(value: object) -> int:
    """A count that the server may have left out."""
    if value is None:
        return 0
    if type(value) is not int or not 0 <= value < 2**40:
        raise ValueError(f"{value!r} is no token count")
    return value


def split_reasoning(text: str) -> tuple[str, str | None]:
    """Separates think tags from the answer. Some chat templates open the tag in the prompt."""
    for opening, closing in (("<think>", "</think>"), ("<thinking>", "</thinking>")):
        if closing in text:
            reasoning, _, answer = text.rpartition(closing)
            return answer.strip(), reasoning.replace(opening, "").strip() or None
        if text.lstrip().startswith(opening):
            return "", text.replace(opening, "").strip()
    return text, None
