"""What the wire protocols have in common."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import orjson

from sagebench.engine.models.prices import Usage
from sagebench.engine.models.sse import server_sent_events

Finish = Literal["stop", "cut_off", "refusal"]


ChatMessage = Mapping[str, Any]  # a role and its content; with tools, in the protocol's own shape


class ToolDefinition(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, Any]  # a JSON schema


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str  # as written, which may not be JSON


class ToolReply(NamedTuple):
    id: str
    text: str
    is_error: bool


@dataclass(slots=True)
class Completion:
    text: str
    reasoning: str | None = None
    finish: Finish = "stop"
    served_model: str | None = None
    usage: Usage | None = None
    tool_calls: Sequence[ToolCall] = ()
    # The provider's own message. No key is hidden in it, so it only ever goes back there.
    original: Any = field(default=None, repr=False)
    written: str | None = None  # under the text protocol for tools, all that the model wrote


class Wire(Protocol):
    """A wire protocol. Parsing raises ErrorInReply, or any lookup, type or value error on a broken reply."""

    def path(self, base_url: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def options(self, stream: bool, structured: str, schema: Mapping[str, Any] | None) -> dict[str, Any]:
        """The body's keys for streaming and structured output."""

    def conversation(self, messages: Sequence[ChatMessage]) -> dict[str, Any]: ...

    def tools(self, tools: Sequence[ToolDefinition], used_before: bool) -> dict[str, Any]:
        """The body's keys that offer these tools."""

    def replay(self, completion: Completion) -> ChatMessage:
        """The answer as the provider wants it back: with its reasoning and signatures untouched."""

    def tool_replies(self, replies: Sequence[ToolReply]) -> list[ChatMessage]: ...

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


def is_object(text: str) -> bool:
    try:
        return isinstance(orjson.loads(text), dict)
    except orjson.JSONDecodeError:
        return False


def streamed_json(body: bytes) -> Iterator[Any]:
    """Each line of data is one JSON value: some servers leave out the blank line between events."""
    return (
        load_json(line) for _, data in server_sent_events(body) for line in data.splitlines() if line.strip()
    )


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
