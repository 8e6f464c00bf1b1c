"""Anthropic's Messages API."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sagebench.engine.models.faults import ErrorInReply
from sagebench.engine.models.prices import Usage
from sagebench.engine.models.wire import Completion, Finish, Message, token_count

_FINISHES: dict[str, Finish] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refusal",
}


class Anthropic:
    def path(self, base_url: str) -> str:
        return "/messages" if base_url.endswith("/v1") else "/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        # Version 2026-10-21 refuses a temperature for every model, and the method sets one where it can.
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def options(self, stream: bool, structured: str, schema: Mapping[str, Any] | None) -> dict[str, Any]:
        options: dict[str, Any] = {"stream": True} if stream else {}
        if schema and structured != "none":  # it has no looser form than a schema
            options["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return options

    def conversation(self, messages: Sequence[Message]) -> dict[str, Any]:
        if messages[0]["role"] == "system":
            return {"system": messages[0]["content"], "messages": messages[1:]}
        return {"messages": messages}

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
                    for key in event["delta"].keys() & {"text", "thinking"}:
                        block[key] += event["delta"][key]
                case "message_delta":
                    reply["stop_reason"] = event["delta"].get("stop_reason")
                    totals = {
                        key: count for key, count in (event.get("usage") or {}).items() if count is not None
                    }
                    reply["usage"] = (reply.get("usage") or {}) | totals
                case "message_stop":
                    return reply
        raise ValueError("the stream stopped before its end")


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
