"""OpenAI's Chat Completions API, and the many servers that copy it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sagebench.engine.models.faults import ErrorInReply
from sagebench.engine.models.prices import Usage
from sagebench.engine.models.wire import Completion, Finish, Message, token_count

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

    def conversation(self, messages: Sequence[Message]) -> dict[str, Any]:
        return {"messages": messages}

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
        )

    def join(self, events: Iterable[Any]) -> Any:
        pieces: dict[str, list[str]] = {name: [] for name in _STREAMED_TEXTS}
        reply: dict[str, Any] = {}
        finish = None
        for event in events:
            if event.get("error"):
                return event
            reply |= {key: event[key] for key in ("model", "usage") if event.get(key)}
            for choice in event.get("choices") or ():
                finish = choice.get("finish_reason") or finish
                for name, texts in pieces.items():
                    texts.append((choice.get("delta") or _NOTHING).get(name) or "")
        if finish is None:
            raise ValueError("the stream stopped before its end")
        message = {name: "".join(texts) or None for name, texts in pieces.items()}
        return reply | {"choices": [{"message": message, "finish_reason": finish}]}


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
