"""Anthropic's Messages API."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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

_FINISHES: dict[str, Finish] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refusal",
}
_NO_TOOL = ToolDefinition("none", "Never call this.", {"type": "object", "properties": {}})


class Anthropic:
    def path(self, base_url: str) -> str:
        return "/messages" if base_url.endswith("/v1") else "/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        # Version 2026-10-21 refuses a temperature for every model, and the method sets one where it can.
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def options(self, stream: bool, structured: str, schema: Mapping[str, Any] | None) -> dict[str, Any]:
        options: dict[str, Any] = {"stream": True} if stream else {}
        if schema and structured != "none":  # it has no looser form than a schema
            options["output_config"] = {"format": {"type": "json_schema", "schema": _unbounded(schema)}}
        return options

    def conversation(self, messages: Sequence[ChatMessage]) -> dict[str, Any]:
        if messages[0]["role"] == "system":
            return {"system": messages[0]["content"], "messages": messages[1:]}
        return {"messages": messages}

    def tools(self, tools: Sequence[ToolDefinition], used_before: bool) -> dict[str, Any]:
        if not tools:  # a history with calls in it is refused unless some tool is defined
            return self.tools([_NO_TOOL], True) | {"tool_choice": {"type": "none"}} if used_before else {}
        return {
            "tools": [
                {"name": name, "description": about, "input_schema": schema} for name, about, schema in tools
            ]
        }

    def replay(self, completion: Completion) -> ChatMessage:
        blocks = [
            block | {"input": {}}
            if block["type"] == "tool_use" and not isinstance(block["input"], dict)
            else block
            for block in completion.original
            if block["type"] != "text" or block["text"].strip()
        ]
        return {"role": "assistant", "content": blocks}

    def tool_replies(self, replies: Sequence[ToolReply]) -> list[ChatMessage]:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": reply.id,
                "content": reply.text,
                "is_error": reply.is_error,
            }
            for reply in replies
        ]
        return [{"role": "user", "content": blocks}]

    def parse(self, reply: Any) -> Completion:
        if reply.get("error"):
            raise ErrorInReply(reply["error"])
        blocks = reply["content"]
        return Completion(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            reasoning="".join(block["thinking"] for block in blocks if block["type"] == "thinking") or None,
            finish=_FINISHES.get(reply.get("stop_reason"), "stop"),
            served_model=reply.get("model"),
            usage=_usage(reply.get("usage")),
            tool_calls=[_tool_call(block) for block in blocks if block["type"] == "tool_use"],
            original=blocks,
        )

    def join(self, events: Iterable[Any]) -> Any:
        reply: dict[str, Any] = {}
        for event in events:
            match event["type"]:
                case "error":
                    return event
                case "message_start":
                    reply = event["message"] | {"content": []}
                case "content_block_start":
                    reply["content"].append(event["content_block"])
                case "content_block_delta":
                    block = reply["content"][event["index"]]
                    for key in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                        block[key] = block.get(key, "") + event["delta"][key]
                case "content_block_stop":
                    block = reply["content"][event["index"]]
                    if written := block.pop("partial_json", ""):
                        block["input"] = orjson.loads(written) if is_object(written) else written
                case "message_delta":
                    reply["stop_reason"] = event["delta"].get("stop_reason")
                    totals = {
                        key: count for key, count in (event.get("usage") or {}).items() if count is not None
                    }
                    reply["usage"] = (reply.get("usage") or {}) | totals
                case "message_stop":
                    return reply
        raise ValueError("the stream stopped before its end")


def _tool_call(block: Mapping[str, Any]) -> ToolCall:
    given = block["input"]
    return ToolCall(
        str(block["id"]),
        str(block["name"]),
        given if isinstance(given, str) else orjson.dumps(given).decode(),
    )


def _unbounded(schema: Any) -> Any:
    """Its structured output takes no maxItems."""
    if isinstance(schema, dict):
        return {
            key: _unbounded(each)
            for key, each in schema.items()
            if key != "maxItems" or type(each) is not int
        }
    return list(map(_unbounded, schema)) if isinstance(schema, list) else schema


def _usage(usage: Mapping[str, Any] | None) -> Usage | None:
    if not usage or usage.get("input_tokens") is None or usage.get("output_tokens") is None:
        return None
    output = token_count(usage["output_tokens"])
    thinking = min(output, token_count((usage.get("output_tokens_details") or {}).get("thinking_tokens")))
    return Usage(
        token_count(usage["input_tokens"]),
        token_count(usage.get("cache_read_input_tokens")),
        token_count(usage.get("cache_creation_input_tokens")),
        output - thinking,
        thinking,
    )
