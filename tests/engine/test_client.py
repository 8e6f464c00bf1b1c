"""One model client against the mock server, over real HTTP."""

import asyncio
import json
import ssl
import time
from email.utils import formatdate
from pathlib import Path

import anthropic
import openai
import pytest
import trustme
from mock_server import MockServer, Raw, Reply, Trouble

from sagebench.engine.models.catalog import Catalog, presets
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.faults import CallFailed, http_failure
from sagebench.engine.models.openai import OpenAI
from sagebench.engine.models.settings import EndpointSettings, ModelSettings
from sagebench.engine.models.transport import Transport, open_session
from sagebench.engine.scheduling.outbox import Outbox

KEY = "sk-secret/0123456789"
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Héllo 你好"}]
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}


class Unmetered(Outbox):
    def needs_permit(self, model):
        return False


class Outcome:
    def __init__(self, results, report):
        self.results, self.result, self.parks = results, results[-1], report.parks
        self.calls = [json.loads(line) for line in report.call_lines.splitlines()]


def call(server, endpoint=None, model=None, times=1, environment=None):
    settings = {"base_url": server.url, "api_key_env": "KEY", "retry_wait_s": 0.001, **(endpoint or {})}
    models = {"m": ModelSettings(endpoint="e", **(model or {}))}
    resolved = Catalog({"e": EndpointSettings(**settings)}, models, Path()).model("m")

    async def run():
        outbox, results = Unmetered(1), []
        async with open_session() as session:
            client = Client(
                resolved, Transport(resolved, session, {"KEY": KEY, **(environment or {})}), outbox
            )
            for number in range(times):
                try:
                    results.append(
                        await client.complete(
                            "service", client.request("service", SCHEMA), MESSAGES, Account(str(number))
                        )
                    )
                except CallFailed as failure:
                    results.append(failure)
        return Outcome(results, outbox.take_report())

    return asyncio.run(run())


def in_turn(*answers):
    remaining = list(answers)
    return lambda request: remaining.pop(0) if len(remaining) > 1 else remaining[0]


RICH = Reply(
    "Fine, thanks 😀", reasoning="Let me think.", cached_tokens=7, reasoning_tokens=5, served="m-2026"
)


@pytest.mark.parametrize("stream", [False, True])
def test_requests_and_parsing_agree_with_the_openai_package(server, stream):
    server.agents["m"] = lambda request: RICH
    ours = call(server, {"stream": stream}, {"structured_output": "json_schema"}).result
    sdk = openai.OpenAI(base_url=server.url, api_key=KEY).chat.completions
    arguments = {"model": "m", "messages": MESSAGES, "temperature": 0.1, "max_tokens": 4096}
    arguments["response_format"] = {
        "type": "json_schema",
        "json_schema": {"name": "reply", "schema": SCHEMA, "strict": True},
    }
    if stream:
        with sdk.stream(**arguments, stream_options={"include_usage": True}) as events:
            theirs = events.get_final_completion()
    else:
        theirs = sdk.create(**arguments)

    mine, official = server.requests
    assert (mine.path, mine.body, mine.headers["authorization"]) == (
        official.path,
        official.body,
        official.headers["authorization"],
    )
    message, usage = theirs.choices[0].message, theirs.usage
    assert (ours.text, ours.reasoning, ours.served_model) == (
        message.content,
        message.reasoning_content,
        theirs.model,
    )
    assert ours.usage.uncached_input + ours.usage.cache_read == mine.input_tokens
    assert ours.usage.cache_read == usage.prompt_tokens_details.cached_tokens
    assert ours.usage.reasoning == usage.completion_tokens_details.reasoning_tokens
    assert ours.usage.visible_output + ours.usage.reasoning == usage.completion_tokens


@pytest.mark.parametrize("stream", [False, True])
def test_requests_and_parsing_agree_with_the_anthropic_package(server, stream):
    server.agents["claude-opus-5-5"] = lambda request: RICH
    endpoint = {"preset": "anthropic", "base_url": server.origin, "stream": stream}
    ours = call(server, endpoint, {"model": "claude-opus-5-5", "structured_output": "json_schema"}).result
    sdk = anthropic.Anthropic(base_url=server.origin, api_key=KEY).messages
    arguments = {
        "model": "claude-opus-5-5",
        "system": "Be brief.",
        "messages": MESSAGES[1:],
        "max_tokens": 16384,
    }
    arguments["output_config"] = {"format": {"type": "json_schema", "schema": SCHEMA}}
    if stream:
        with sdk.stream(**arguments) as events:
            theirs = events.get_final_message()
    else:
        theirs = sdk.create(**arguments)

    mine, official = server.requests
    assert (mine.path, mine.body) == (official.path, official.body)
    # The package speaks a later version, whose only changes for us are this header and the loss of temperature.
    assert official.headers["authorization"] == f"Bearer {mine.headers['x-api-key']}"
    assert mine.headers["anthropic-version"] == "2023-06-01"
    assert (ours.reasoning, ours.text, ours.served_model) == (
        theirs.content[0].thinking,
        theirs.content[1].text,
        theirs.model,
    )
    assert ours.usage.uncached_input + ours.usage.cache_read == mine.input_tokens
    assert ours.usage.cache_read == theirs.usage.cache_read_input_tokens
    assert ours.usage.visible_output + ours.usage.reasoning == theirs.usage.output_tokens


def test_azure_requests_agree_with_the_openai_package(server):
    call(server, {"preset": "azure", "base_url": server.origin}, {"model": "my-4o"})
    sdk = openai.AzureOpenAI(azure_endpoint=server.origin, api_key=KEY, api_version="2025-04-01-preview")
    sdk.chat.completions.create(model="my-4o", messages=MESSAGES, temperature=0.1, max_completion_tokens=4096)
    mine, official = server.requests
    assert (mine.path, mine.body, mine.headers["api-key"]) == (
        official.path,
        official.body,
        official.headers["api-key"],
    )


@pytest.mark.parametrize("provider", [*presets(), "llama.cpp"])
def test_a_preset_needs_only_its_name_and_key(server, monkeypatch, provider):
    preset = presets()[provider.replace(".", "")]
    monkeypatch.setenv(preset["base_url_env"], server.url)
    model = Catalog({}, {}, Path()).model(f"{provider}/org/name")

    async def run():
        async with open_session() as session:
            client = Client(model, Transport(model, session, {preset.get("api_key_env"): KEY}), Unmetered(1))
            return await client.complete("user", client.request("user"), MESSAGES, Account())

    assert asyncio.run(run()).text == '{"ok": true}'
    (request,) = server.requests
    assert request.model == "org/name"
    assert (KEY in str(request.headers)) == model.endpoint.hosted == (model.price is None)


@pytest.mark.parametrize(
    ("preset", "model", "sent"),
    [
        ("openai", {"model": "gpt-4.1"}, {"temperature": 0.1, "max_completion_tokens": 4096}),
        ("openai", {"model": "gpt-5.4"}, {"max_completion_tokens": 16384}),
        (
            "openai",
            {"model": "gpt-5.4", "params": {"temperature": 1}},
            {"temperature": 1, "max_completion_tokens": 16384},
        ),
        ("anthropic", {"model": "claude-haiku-4-5"}, {"temperature": 0.1, "max_tokens": 4096}),
        (
            "vllm",
            {"omit": "temperature", "rename": {"max_tokens": "limit"}, "params": {"top_k": 5}},
            {"limit": 4096, "top_k": 5},
        ),
    ],
)
def test_parameters_are_named_and_omitted_for_each_model(server, preset, model, sent):
    call(server, {"preset": preset}, model)
    assert {
        key: value
        for key, value in server.requests[0].body.items()
        if key not in ("model", "messages", "system")
    } == sent


def test_extra_headers_and_body(server):
    endpoint = {"headers": {"X-Team": "qa", "X-Token": "t ${TOKEN}"}, "body": {"user": "bench"}}
    call(server, endpoint, {"headers": {"X-Team": "ml"}}, environment={"TOKEN": "abc"})
    (request,) = server.requests
    assert (request.headers["x-team"], request.headers["x-token"], request.body["user"]) == (
        "ml",
        "t abc",
        "bench",
    )


def test_a_proxy_carries_the_call(server):
    outcome = call(server, {"base_url": "http://127.0.0.1:9/v1", "proxy": server.origin})
    assert outcome.calls[0]["status"] == "ok"
    assert server.requests[0].path == "http://127.0.0.1:9/v1/chat/completions"


def test_a_private_certificate_needs_ca_file(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = MockServer(context)
    refused, trusted = call(server), call(server, {"ca_file": str(tmp_path / "ca.pem")})
    server.close()
    assert [each["status"] for each in refused.calls + trusted.calls] == ["bad_certificate", "ok"]
    assert "ca_file" in refused.parks[0][1]


def test_replicas_share_the_calls_and_a_dead_one_is_passed_over(server):
    second = MockServer()
    outcome = call(server, {"base_url": [server.url, "http://127.0.0.1:9/v1", second.url]}, times=60)
    second.close()
    assert min(len(server.requests), len(second.requests)) > 10
    assert len(server.requests) + len(second.requests) == 60
    assert [each["status"] for each in outcome.calls].count("unreachable") == 1


def error(status, **details):
    return Raw(status, {"error": {"message": "Nope.", **details}})


QUOTA = error(429, code="insufficient_quota")


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (Raw(429), "rate_limited"),
        (Raw(408), "server_error"),
        (Raw(529), "server_error"),
        (Raw(502, b"<html>Bad gateway</html>"), "server_error"),
        (Raw(400, headers={"x-should-retry": "true"}), "bad_request"),
        (error(402, code="in_flight_budget_exhausted"), "rate_limited"),
        (
            Raw(429, [{"error": {"message": "You exceeded your current quota. Please retry in 3s."}}]),
            "rate_limited",
        ),
        (Trouble.RESET, "connection_lost"),
        (Trouble.HANG, "timeout"),
        (error(200, code=429), "rate_limited"),
        (Raw(200, [{"error": {"code": 503}}]), "server_error"),
        (Raw(200, {"choices": [{"finish_reason": "error", "message": {"content": "half"}}]}), "server_error"),
        (Raw(200, {"choices": []}), "broken_reply"),
        (Raw(200, {"choices": [{"message": {"content": 5}}]}), "broken_reply"),
        (Raw(200, b"null"), "broken_reply"),
        (Raw(200, b""), "broken_reply"),
    ],
)
def test_a_passing_fault_is_retried_and_recorded(server, answer, status):
    server.agents["m"] = in_turn(answer, "Fine.")
    outcome = call(server, {"timeout_s": 1 if answer is Trouble.HANG else 60})
    assert outcome.result.text == "Fine."
    assert [(each["attempt"], each["status"]) for each in outcome.calls] == [(1, status), (2, "ok")]


@pytest.mark.parametrize(
    ("answer", "status", "parks"),
    [
        (Raw(401), "bad_key", "endpoint"),
        (QUOTA, "quota", "endpoint"),
        (Raw(402), "quota", "endpoint"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "quota", "endpoint"),
        (Raw(404), "not_found", "model"),
        (Raw(307, headers={"location": "http://127.0.0.1:9/"}), "not_found", "model"),
        (Raw(429, headers={"retry-after": "86400"}), "rate_limited", "model"),
        (Raw(400), "bad_request", None),
        (Raw(500, headers={"x-should-retry": "false"}), "server_error", None),
        (error(400, code="context_length_exceeded"), "context_overflow", None),
        (error(400, code=400, type="exceed_context_size_error"), "context_overflow", None),
        (Raw(400, "prompt is too long: 9 tokens > 8 maximum"), "context_overflow", None),
        (Raw(400, "Range of input length should be [1, 30720]"), "context_overflow", None),
        (Reply("x" * 2_100_000), "too_large", None),
    ],
)
def test_a_lasting_fault_is_not_retried(server, answer, status, parks):
    server.agents["m"] = lambda request: answer
    outcome = call(server)
    assert [each["status"] for each in outcome.calls] == [outcome.result.fault] == [status]
    assert [("model", "endpoint")[whole] for *_, whole in outcome.parks] == ([parks] if parks else [])


def test_dashscope_says_quota_when_it_means_throttling(server):
    server.agents["m"] = in_turn(QUOTA, "Fine.")
    assert call(server, {"preset": "dashscope"}).result.text == "Fine."


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_stream_that_stops_early_is_retried(server, api):
    start = {"type": "message_start", "message": {}, "choices": [{"delta": {"content": "Half"}}]}
    server.agents["m"] = in_turn(Raw(200, f"data: {json.dumps(start)}\n\n".encode()), "Fine.")
    assert call(server, {"stream": True, "api": api}).result.text == "Fine."


def test_a_dead_server_parks_the_model_after_three_calls(server):
    server.agents["m"] = lambda request: Raw(500)
    outcome = call(server, {"max_attempts": 2}, times=5)
    assert [failure.fault for failure in outcome.results] == ["server_error"] * 3 + ["parked"] * 2
    assert len(server.requests) == 6


def test_retries_end_at_the_deadline(server):
    server.agents["m"] = lambda request: Raw(429, headers={"retry-after-ms": "100"})
    outcome = call(server, {"retry_deadline_s": 0.35, "retry_wait_s": 1})
    assert 2 <= len(outcome.calls) <= 4
    assert server.requests[1].at - server.requests[0].at >= 0.1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"retry-after": "2.5"}, 2.5),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert http_failure(429, headers, b"", False).retry_after == seconds


def test_retry_after_as_a_date():
    headers = {"retry-after": formatdate(time.time() + 3600, usegmt=True)}
    assert 3000 < http_failure(429, headers, b"", False).retry_after <= 3600


@pytest.mark.parametrize(
    ("content", "text", "reasoning"),
    [
        ("<think>Hm.</think>\nHi.", "Hi.", "Hm."),
        ("Hm.</think>Hi.", "Hi.", "Hm."),
        ("<think>Hm, and", "", "Hm, and"),
        ("I think so.", "I think so.", None),
    ],
)
def test_think_tags_are_kept_apart(server, content, text, reasoning):
    server.agents["m"] = lambda request: content
    completion = call(server).result
    assert (completion.text, completion.reasoning) == (text, reasoning)


def test_padding_and_half_an_emoji_are_read(server):
    server.agents["m"] = lambda request: Raw(
        200, b'\n\n{"choices": [{"message": {"content": "Hi \\ud83d"}}]}'
    )
    assert call(server).result.text == "Hi ?"


def test_cached_tokens_are_charged_once(server):
    server.agents["m"] = lambda request: RICH
    (record,) = call(server, model={"price": {"input": 2, "output": 8, "cache_read": 0.5}}).calls
    request = server.requests[0]
    assert record["cost_usd"] == pytest.approx(
        ((request.input_tokens - 7) * 2 + 7 * 0.5 + request.output_tokens * 8) / 1e6
    )


def test_an_unknown_cost_is_null_and_a_budget_counts_its_worst_case(server):
    no_usage = Raw(200, {"choices": [{"message": {"content": "Hi"}}]})
    server.agents["m"] = in_turn(Raw(500), Trouble.RESET, no_usage)
    turned_away, lost, unmetered = call(server, model={"price": {"input": 0, "output": 10}}).calls
    assert (turned_away["cost_usd"], turned_away["charged_usd"]) == (0, 0)
    assert (lost["cost_usd"], unmetered["cost_usd"]) == (None, None)
    assert lost["charged_usd"] == unmetered["charged_usd"] == 4096 * 10 / 1e6


@pytest.mark.parametrize(
    ("usage", "classes"),
    [
        ({"prompt_tokens": 10, "completion_tokens": 4, "total_tokens": 20}, (10, 0, 0, 4, 6)),
        ({"prompt_tokens": 10, "completion_tokens": 4, "prompt_cache_hit_tokens": 8}, (2, 8, 0, 4, 0)),
        ({"prompt_tokens": 10, "completion_tokens": 4, "prompt_tokens_details": None}, (10, 0, 0, 4, 0)),
        (
            {"prompt_tokens": 9, "completion_tokens": 1, "prompt_tokens_details": {"cache_write_tokens": 5}},
            (4, 0, 5, 1, 0),
        ),
    ],
)
def test_usage_in_the_providers_dialects(usage, classes):
    assert OpenAI().parse({"choices": [{"message": {"content": ""}}], "usage": usage}).usage == classes


@pytest.mark.parametrize(
    "echo",
    [
        Raw(401, f"Incorrect API key provided: {KEY}"),
        Raw(500, f"{'x' * 490} {KEY}"),
        Raw(200, f'{{"key": "{KEY}'.replace("/", "\\/").encode()),
        Reply(f"Your key is {KEY}", reasoning=KEY, served=KEY),
    ],
)
def test_an_echoed_key_is_hidden(server, echo):
    server.agents["m"] = lambda request: echo
    outcome = call(server, {"max_attempts": 1})
    shown = f"{outcome.result} {outcome.calls} {outcome.parks}"
    assert "[hidden]" in shown
    assert "sk-secret" not in shown
