"""OpenAI's Chat Completions API, and the many servers that copy it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from uuid import uuid4

import orjson

from sagebench.engine.models.faults import ErrorInReply
from sagebench.engine.models.prices import Usage
from sagebench.engine.models.wire import (
    ChatMessage,
    Completion,
    Finish,
    ToolCall,
    ToolDefinition,
    ToolReply,
    is_object,
    token_count,
)

_FINISHES: dict[str, Finish] = {"length": "cut_off", "content_filter": "refusal"}
_STREAMED_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")
_NOTHING: Mapping[str, Any] = {}


class OpenAI:
    def path(self, base_url: str) -> str:
        return "" if base_url.endswith("/chat/completions") else "/chat/completions"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def options(self, stream: bool, structured: str, schema: Mapping[str, Any] | None) -> dict[str, Any]:
        options: dict[str, Any] = (
            {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        )
        if schema and structured == "json_schema":
            described = {"name": "reply", "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": described}
        elif schema and structured == "json_object":
            options["response_format"] = {"type": "json_object"}
        return options

    def conversation(self, messages: Sequence[ChatMessage]) -> dict[str, Any]:
        return {"messages": messages}

    def tools(self, tools: Sequence[ToolDefinition], used_before: bool) -> dict[str, Any]:
        return (
            {"tools": [{"type": "function", "function": tool._asdict()} for tool in tools]} if tools else {}
        )

    def replay(self, completion: Completion) -> ChatMessage:
        message: dict[str, Any] = {key: value for key, value in completion.original.items() if value} | {
            "role": "assistant"
        }
        if completion.tool_calls:
            message["tool_calls"] = [
                given | {"id": call.id, "type": "function", "function": _function(call)}
                for given, call in zip(message["tool_calls"], completion.tool_calls, strict=True)
            ]
        return {"content": ""} | message

    def tool_replies(self, replies: Sequence[ToolReply]) -> list[ChatMessage]:
        return [{"role": "tool", "tool_call_id": reply.id, "content": reply.text} for reply in replies]

    def parse(self, reply: Any) -> Completion:
        if isinstance(reply, list):  # Gemini wraps its errors so
            reply = reply[0]
        if reply.get("error"):
            raise ErrorInReply(reply["error"])
        choice = reply["choices"][0]
        finish = choice.get("finish_reason")
        # OpenRouter fails inside a choice once generation has begun, and DeepSeek when it is overloaded.
        if finish in ("error", "insufficient_system_resource") or choice.get("error"):
            raise ErrorInReply(choice.get("error") or f"generation ended with {finish}")
        message = choice.get("message", _NOTHING) if finish == "content_filter" else choice["message"]
        content, refusal = message.get("content") or "", message.get("refusal")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return Completion(
            text=content or refusal or "",
            reasoning=message.get("reasoning") or message.get("reasoning_content"),
            finish="refusal" if refusal else _FINISHES.get(finish, "stop"),
            served_model=reply.get("model"),
            usage=_usage(reply.get("usage")),
            tool_calls=list(map(_tool_call, calls)) if (calls := message.get("tool_calls")) else (),
            original=message,
        )

    def join(self, events: Iterable[Any]) -> Any:
        pieces: dict[str, list[str]] = {name: [] for name in _STREAMED_TEXTS}
        reply: dict[str, Any] = {}
        calls: dict[int, dict[str, Any]] = {}
        details: list[Any] = []
        finish = None
        for event in events:
            if event.get("error"):
                return event
            reply |= {key: event[key] for key in ("model", "usage") if event.get(key)}
            for choice in event.get("choices") or ():
                finish = choice.get("finish_reason") or finish
                delta = choice.get("delta") or _NOTHING
                for name, texts in pieces.items():
                    texts.append(delta.get(name) or "")
                details += delta.get("reasoning_details") or ()
                for piece in delta.get("tool_calls") or ():
                    _extend_call(calls, piece)
        if finish is None:
            raise ValueError("the stream stopped before its end")
        message: dict[str, Any] = {name: "".join(texts) or None for name, texts in pieces.items()}
        message |= {"tool_calls": list(calls.values()), "reasoning_details": details}
        return reply | {"choices": [{"message": message, "finish_reason": finish}]}


def _tool_call(given: Mapping[str, Any]) -> ToolCall:
    function = given["function"]
    arguments = function.get("arguments") or ""
    # Ollama sends an object.
    text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
    return ToolCall(str(given.get("id") or uuid4().hex[:9]), str(function.get("name") or ""), text)


def _function(call: ToolCall) -> dict[str, str]:
    # vLLM parses the arguments in a history, and would refuse the whole request for broken ones.
    return {
        "name": call.name or "unnamed",
        "arguments": call.arguments if is_object(call.arguments) else "{}",
    }


def _extend_call(calls: dict[int, dict[str, Any]], piece: Mapping[str, Any]) -> None:
    index = piece.get("index")
    if index is None:  # Gemini numbers nothing, and sends each call whole
        index = len(calls) - (not piece.get("id") and bool(calls))
    call = calls.setdefault(index, {"function": {"name": "", "arguments": ""}})
    call |= {key: value for key, value in piece.items() if value and key not in ("index", "function")}
    function = piece.get("function") or _NOTHING
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += function.get("arguments") or ""


def _usage(usage: Mapping[str, Any] | None) -> Usage | None:
    if not usage or usage.get("prompt_tokens") is None or usage.get("completion_tokens") is None:
        return None
    prompt, completion = token_count(usage["prompt_tokens"]), token_count(usage["completion_tokens"])
    details = usage.get("prompt_tokens_details") or _NOTHING
    read = min(prompt, token_count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")))
    written = min(prompt - read, token_count(details.get("cache_write_tokens")))
    # Gemini's gateways leave thinking out of completion_tokens, but not out of the total.
    output = max(completion, token_count(usage.get("total_tokens")) - prompt)
    stated = token_count((usage.get("completion_tokens_details") or _NOTHING).get("reasoning_tokens"))
    reasoning = min(output, max(stated, output - completion))
    return Usage(prompt - read - written, read, written, output - reasoning, reasoning)
