"""The ways in which a call fails, and what each calls for."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import StrEnum

import orjson


class Fault(StrEnum):
    RATE_LIMITED = "rate_limited"
    SERVER_ERROR = "server_error"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    CONNECTION_LOST = "connection_lost"
    BROKEN_REPLY = "broken_reply"
    OUT_OF_FILES = "out_of_files"
    TOO_LARGE = "too_large"
    BAD_KEY = "bad_key"
    QUOTA = "quota"
    BAD_CERTIFICATE = "bad_certificate"
    NOT_FOUND = "not_found"
    FORBIDDEN = "forbidden"
    WRONG_MODEL = "wrong_model"
    BAD_REQUEST = "bad_request"
    CONTEXT_OVERFLOW = "context_overflow"
    REFUSAL = "refusal"
    CANCELLED = "cancelled"
    CONVERSATION_CLOSED = "conversation_closed"
    PLUGIN_ERROR = "plugin_error"
    PARKED = "parked"  # not tried at all


TRANSIENT = frozenset(
    {
        Fault.RATE_LIMITED,
        Fault.SERVER_ERROR,
        Fault.TIMEOUT,
        Fault.UNREACHABLE,
        Fault.CONNECTION_LOST,
        Fault.BROKEN_REPLY,
        Fault.OUT_OF_FILES,
    }
)
# The request has certainly had no effect.
NOT_DELIVERED = frozenset({Fault.RATE_LIMITED, Fault.UNREACHABLE, Fault.OUT_OF_FILES})
PARKS_ENDPOINT = frozenset({Fault.BAD_KEY, Fault.QUOTA, Fault.BAD_CERTIFICATE})
PARKS_MODEL = frozenset({Fault.NOT_FOUND, Fault.FORBIDDEN, Fault.WRONG_MODEL})
# The server may have done the work and billed it, though we never saw the usage.
MAYBE_BILLED = frozenset(
    {
        Fault.TIMEOUT,
        Fault.CONNECTION_LOST,
        Fault.BROKEN_REPLY,
        Fault.TOO_LARGE,
        Fault.CANCELLED,
        Fault.REFUSAL,
    }
)

_OVERFLOW = re.compile(
    "context_length_exceeded|maximum context length|max_tokens must be at least 1|prompt is too long"
    "|exceed context limit|exceed_context_size_error|range of input length|exceeds the maximum number of tokens"
)
_QUOTA = re.compile(
    "insufficient_quota|exceeded your current quota|credit_balance_exhausted|credit balance is too low"
    "|enforced_spend_limit_reached|billing_error|api usage limits|arrearage"
)
# Gemini words its per-minute throttling like a spent quota, but says when to come back.
_COMES_BACK = re.compile("perminute|please retry in|in_flight_budget_exhausted")
_REFUSAL = re.compile(
    "content_filter|content_policy_violation|data_inspection_failed|invalid_prompt|requires moderation"
)
_BAD_KEY = re.compile("invalid_api_key|api_key_invalid|api key not valid|authentication_error")
_STATUS_OF_TYPE = {"rate_limit_error": 429, "rate_limit_exceeded": 429, "invalid_request_error": 400}


class CallFailed(Exception):
    def __init__(self, fault: Fault, message: str, http_status: int | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.message = message
        self.http_status = http_status
        self.transient = fault in TRANSIENT
        self.retry_after: float | None = None

    def __str__(self) -> str:
        status = f" (HTTP {self.http_status})" if self.http_status else ""
        return f"{self.fault.replace('_', ' ')}{status}: {self.message}"


class OutOfBudget(Exception):
    """The budget cannot cover this call's worst case."""


class ErrorInReply(Exception):
    """A reply with status 200 holds an error instead of an answer."""

    def __init__(self, error: object) -> None:
        self.error = error


def http_failure(status: int, headers: Mapping[str, str], body: bytes, soft_quota: bool) -> CallFailed:
    try:
        error = orjson.loads(body)
    except orjson.JSONDecodeError:
        error = body.decode(errors="replace")
    if 300 <= status < 400:
        return CallFailed(
            Fault.NOT_FOUND, f"redirected to {headers.get('location')}; correct base_url", status
        )
    failure = CallFailed(_classify(status, str(error).lower(), soft_quota), _message(error), status)
    if (advice := headers.get("x-should-retry")) in ("true", "false") and failure.fault not in PARKS_ENDPOINT:
        failure.transient = advice == "true"
    failure.retry_after = _retry_after(headers)
    return failure


def embedded_failure(error: object, soft_quota: bool) -> CallFailed:
    details = error if isinstance(error, dict) else {}
    code = str(details.get("code"))
    status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else None
    status = status or _STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(str(details.get("type")), 500)
    return CallFailed(_classify(status, str(error).lower(), soft_quota), _message(error), 200)


def _classify(status: int, text: str, soft_quota: bool) -> Fault:
    if status == 401 or _BAD_KEY.search(text):
        return Fault.BAD_KEY
    if status == 402 or _QUOTA.search(text):
        transient = (status == 429 and soft_quota) or _COMES_BACK.search(text)
        return Fault.RATE_LIMITED if transient else Fault.QUOTA
    if status == 429:
        return Fault.RATE_LIMITED
    if status == 413 or _OVERFLOW.search(text):
        return Fault.CONTEXT_OVERFLOW
    if status in (408, 409) or status >= 500:
        return Fault.SERVER_ERROR
    if _REFUSAL.search(text):
        return Fault.REFUSAL
    return {403: Fault.FORBIDDEN, 404: Fault.NOT_FOUND, 407: Fault.BAD_KEY}.get(status, Fault.BAD_REQUEST)


def _message(error: object) -> str:
    """The server's own words, from however many wrappers it put around them."""
    if isinstance(error, list) and error:
        return _message(error[0])
    if isinstance(error, dict):
        for key in ("error", "message", "detail"):
            if error.get(key):
                return _message(error[key])
    return str(error).strip() or "no reason given"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / per_second
        except ValueError:
            continue
        if math.isfinite(seconds) and seconds >= 0:
            return seconds
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None
