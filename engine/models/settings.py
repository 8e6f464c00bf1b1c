"""The `endpoints` and `models` sections of a sweep file. docs/sweep-file.md describes each key."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from sagebench.engine.files.document import Section, listed


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", url):
        raise ValueError(
            "expected a URL that starts with http:// or https://, such as http://127.0.0.1:8000/v1."
        )
    return url


def _variable_name(name: str) -> str:
    # The value is never repeated in the message: it may be a key, pasted in the wrong place.
    looks_random = len(name) > 24 and all(re.search(kind, name) for kind in ("[a-z]", "[A-Z0-9]"))
    if looks_random or not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("expected the name of an environment variable, such as LAB_KEY, not the key itself.")
    return name


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or not value.isprintable():
            raise ValueError(f"{name!r} cannot be sent as an HTTP header.")
    return headers


Url = Annotated[str, AfterValidator(checked_url)]
Headers = Annotated[dict[str, str], AfterValidator(_headers)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class EndpointSettings(Section):
    preset: str | None = None
    api: Literal["openai", "anthropic"] = "openai"
    base_url: Annotated[list[Url], BeforeValidator(listed)] = Field(default_factory=list)
    path: str | None = None
    query: dict[str, str] = Field(default_factory=dict)
    api_key_env: Annotated[str, AfterValidator(_variable_name)] | None = None
    api_key_header: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]+$")
    headers: Headers = Field(default_factory=dict)
    body: dict[str, Any] = Field(default_factory=dict)
    proxy: Url | None = None
    ca_file: str | None = None
    stream: bool = False
    free: bool = False
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    max_concurrency: int | None = Field(None, gt=0)
    timeout_s: Positive = 300
    max_attempts: int = Field(10, gt=0)
    retry_wait_s: Positive = 0.5
    retry_deadline_s: Positive = 900
    max_reply_bytes: int = Field(2_000_000, gt=0)
    quota_error_is_throttling: bool = False


class PriceSettings(Section):
    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class ModelSettings(Section):
    endpoint: str
    model: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    omit: Annotated[list[str], BeforeValidator(listed)] = Field(default_factory=list)
    rename: dict[str, str] = Field(default_factory=dict)
    headers: Headers = Field(default_factory=dict)
    stream: bool | None = None
    structured_output: Literal["none", "json_object", "json_schema"] = "none"
    tool_protocol: Literal["native", "text"] = "native"
    price: PriceSettings | None = None
    served_model_may_vary: bool = False
