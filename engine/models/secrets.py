"""Keys: reading them from the environment, and keeping them out of everything that is stored or shown."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from sagebench.engine.models.catalog import Model

HIDDEN = "[hidden]"
# A shorter "key" is a placeholder such as EMPTY, and hiding it would damage ordinary words.
MIN_SECRET_LENGTH = 7

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile("auth|key|token|secret|cookie|passw|sig|code", re.IGNORECASE)
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")


def variables_of(model: Model) -> list[str]:
    """The environment variables that calling this model needs."""
    endpoint = model.endpoint.settings
    texts = [*endpoint.headers.values(), *model.settings.headers.values(), *endpoint.query.values()]
    texts += (
        text for request in (model.bot.requests.values() if model.bot else ()) for text in request.texts()
    )
    named = [name for text in (*texts, endpoint.proxy or "") for name in _REFERENCE.findall(text)]
    return list(dict.fromkeys([*filter(None, [endpoint.api_key_env]), *named]))


def unusable_variables(model: Model, environment: Mapping[str, str]) -> str | None:
    for name in variables_of(model):
        value = environment.get(name, "").strip()
        if not value:
            return f"the environment variable {name} is not set"
        if not (value.isascii() and value.isprintable()):
            return f"the environment variable {name} holds characters that no key has"
    return None


def expand(text: str, environment: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda match: environment.get(match[1], "").strip(), text)


class Redactor:
    """Servers echo keys in their errors, and sometimes in their answers."""

    def __init__(self, model: Model, environment: Mapping[str, str], urls: Iterable[str]) -> None:
        endpoint = model.endpoint.settings
        secrets = [environment.get(name, "").strip() for name in variables_of(model)]
        for name, value in (endpoint.headers | model.settings.headers | endpoint.query).items():
            if _SECRET_NAME.search(name):
                secrets += [value, value.rpartition(" ")[2]]
        for parts in map(urlsplit, urls):
            if parts.password:
                login = unquote(f"{parts.username}:{parts.password}")
                secrets += [parts.password, unquote(parts.password), b64encode(login.encode()).decode()]
            secrets += [
                pair.partition("=")[2] for pair in parts.query.split("&") if _SECRET_NAME.search(pair)
            ]
        self._secrets = sorted({s for s in secrets if len(s) >= MIN_SECRET_LENGTH}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, HIDDEN)
        return text


def public_url(url: str) -> str:
    return _USER_INFO.sub("", url).partition("?")[0]


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of an endpoint or model, as they may be stored."""
    shown = dict(settings)
    for section in shown.keys() & {"headers", "query"}:
        shown[section] = {
            name: value if _REFERENCE.fullmatch(value) or name == "api-version" else HIDDEN
            for name, value in shown[section].items()
        }
    for request in shown.keys() & {"open", "send", "close"}:
        shown[request] = _hidden(shown[request])
    if "base_url" in shown:
        shown["base_url"] = [public_url(url) for url in shown["base_url"]]
    if shown.get("proxy"):
        shown["proxy"] = public_url(shown["proxy"])
    return shown


def _hidden(template: Any, secret: bool = False) -> Any:
    """A bot's request, without what is written under a name such as password."""
    if isinstance(template, dict):
        return {
            name: _hidden(each, secret or bool(_SECRET_NAME.search(name))) for name, each in template.items()
        }
    if isinstance(template, list):
        return [_hidden(each, secret) for each in template]
    harmless = not secret or "${" in str(template) or "{{" in str(template)
    return template if harmless else HIDDEN
