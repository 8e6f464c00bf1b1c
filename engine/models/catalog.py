"""From the names in a sweep to everything needed to call those models."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from sagebench.engine.errors import InputError, suggest
from sagebench.engine.files.document import read_document
from sagebench.engine.models.bot_settings import BotSettings
from sagebench.engine.models.prices import FREE, Price, listed_price, price_of
from sagebench.engine.models.settings import EndpointSettings, ModelSettings, checked_url

Role = Literal["user", "service", "judge", "preflight"]
TEMPERATURES: dict[Role, float] = {"user": 0.8, "service": 0.1, "judge": 0.2, "preflight": 0.1}
MAX_TOKENS = 4096

_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_RESERVED_PARAMS = ("model", "messages", "stream", "n", "tools")
_ALIASES = {"llama.cpp": "llamacpp", "llama_cpp": "llamacpp", "llama-cpp": "llamacpp", "google": "gemini"}


class UnknownModel(InputError):
    pass


@dataclass(frozen=True)
class Endpoint:
    name: str
    settings: EndpointSettings  # with its preset filled in
    certificates: str | None  # the text of ca_file, since nodes share no disk
    price_list: str | None
    hosted: bool  # someone else runs it, and presumably sends a bill


@dataclass(frozen=True)
class Model:
    name: str
    endpoint: Endpoint
    settings: ModelSettings
    id: str  # what the server calls it
    params: Mapping[Role, Mapping[str, Any]]  # as they are sent
    max_tokens: int | None
    price: Price | None
    bot: BotSettings | None = None

    @property
    def stream(self) -> bool:
        return self.endpoint.settings.stream if self.settings.stream is None else self.settings.stream

    def identity(self) -> dict[str, Any]:
        """The user's settings that decide what the model answers. Limits, URLs, prices and keys do not."""
        if self.bot:  # its requests may hold a password, so only the version that the user states is kept
            return {"model": self.id, "version": self.bot.version, "gets_record": self.bot.gets_record}
        chosen = self.settings.model_dump(
            include={"params", "omit", "rename", "structured_output", "tool_protocol"}
        )
        return {"model": self.id, **chosen, "body": self.endpoint.settings.body}


@cache
def presets() -> dict[str, dict[str, Any]]:
    return dict(read_document(Path(__file__).with_name("presets.yaml")).data["presets"])


class Catalog:
    def __init__(
        self, endpoints: Mapping[str, EndpointSettings], models: Mapping[str, ModelSettings], base: Path
    ) -> None:
        self._endpoint_settings = endpoints
        self._model_settings = models
        self._base = base
        self._endpoints: dict[str, tuple[Endpoint, list[dict[str, Any]]]] = {}

    def endpoint_name(self, name: str) -> str:
        endpoint = (self._model_settings.get(name) or self._from_prefix(name)).endpoint
        return endpoint if endpoint in self._endpoint_settings else _ALIASES.get(endpoint, endpoint)

    def model(self, name: str, structured_output: str | None = None, max_tokens: int | None = None) -> Model:
        settings = self._model_settings.get(name) or self._from_prefix(name)
        if structured_output:
            settings = settings.model_copy(update={"structured_output": structured_output})
        if max_tokens:
            key = next((key for key in _TOKEN_LIMITS if key in settings.params), _TOKEN_LIMITS[0])
            settings = settings.model_copy(update={"params": settings.params | {key: max_tokens}})
        endpoint, quirks = self._endpoint(self.endpoint_name(name))
        model_id = settings.model or name
        params: dict[str, Any] = {"max_tokens": MAX_TOKENS}
        omit: set[str] = set()
        rename: dict[str, str] = {}
        for quirk in quirks:
            if re.search(quirk["match"], model_id):
                params |= quirk.get("params", {})
                omit.update(quirk.get("omit", ()))
                rename |= quirk.get("rename", {})
        chosen = endpoint.settings.body | settings.params
        if reserved := [key for key in _RESERVED_PARAMS if key in chosen]:
            raise InputError(f"{name}: '{reserved[0]}' cannot be among its params; sagebench sets it.")
        if "max_completion_tokens" in chosen:
            del params["max_tokens"]
        omit = (omit - chosen.keys()) | set(settings.omit)
        rename |= settings.rename

        def kept(role: Role) -> dict[str, Any]:
            merged = {"temperature": TEMPERATURES[role], **params, **chosen}
            return {key: value for key, value in merged.items() if key not in omit and value is not None}

        limits = [kept("service")[key] for key in _TOKEN_LIMITS if key in kept("service")]
        if not all(type(limit) is int and limit > 0 for limit in limits):
            raise InputError(f"{name}: max_tokens must be a whole number above 0.")
        sent = {
            role: {rename.get(key, key): value for key, value in kept(role).items()} for role in TEMPERATURES
        }
        price = _price(settings, endpoint, model_id)
        return Model(name, endpoint, settings, model_id, sent, max(limits, default=None), price)

    def bot(self, name: str, settings: BotSettings) -> Model:
        """It has its own prompt and parameters, and no price that we could know."""
        if not settings.base_url:
            raise InputError(f"the bot {name} needs a base_url.")
        endpoint = Endpoint(f"bot {name}", settings, self._certificates(name, settings), None, hosted=False)
        own = ModelSettings(endpoint=endpoint.name, served_model_may_vary=True)
        params = dict.fromkeys(TEMPERATURES, settings.body)
        return Model(
            name,
            endpoint,
            own,
            settings.model or name,
            params,
            None,
            FREE if settings.free else None,
            settings,
        )

    def _from_prefix(self, name: str) -> ModelSettings:
        prefix, _, model_id = name.partition("/")
        providers = [*self._endpoint_settings, *presets()]
        if model_id and (prefix in providers or prefix in _ALIASES):
            return ModelSettings(endpoint=prefix, model=model_id)
        hint = ""
        if model_id:
            hint = f" There is no provider {prefix!r}. {suggest(prefix, [*providers, 'builtin'])}"
        elif self._model_settings:
            hint = f" {suggest(name, self._model_settings)}"
        raise UnknownModel(
            f"unknown model {name!r}.{hint} A model is a name under 'models', provider/model "
            "(openai/gpt-4.1), a built-in (builtin/keyword), or any name together with --base-url."
        )

    def _endpoint(self, name: str) -> tuple[Endpoint, list[dict[str, Any]]]:
        if name not in self._endpoints:
            self._endpoints[name] = self._resolve_endpoint(name)
        return self._endpoints[name]

    def _resolve_endpoint(self, name: str) -> tuple[Endpoint, list[dict[str, Any]]]:
        given = self._endpoint_settings.get(name)
        if given is None and name not in presets():
            raise InputError(
                f"unknown endpoint {name!r}. {suggest(name, [*self._endpoint_settings, *presets()])}"
            )
        preset_name = given.preset if given and given.preset else name
        preset = dict(presets().get(_ALIASES.get(preset_name, preset_name), {}))
        if given and given.preset and not preset:
            raise InputError(
                f"endpoint {name}: unknown preset {given.preset!r}. {suggest(given.preset, presets())}"
            )
        quirks, price_list = preset.pop("quirks", []), preset.pop("price_list", None)
        variable = preset.pop("base_url_env", None)
        if variable and (url := os.environ.get(variable, "").strip()):
            try:
                preset["base_url"] = checked_url(url)
            except ValueError as error:
                raise InputError(f"{variable}: {error}") from None
        settings = EndpointSettings.model_validate(
            preset | (given.model_dump(exclude_unset=True) if given else {})
        )
        if not settings.base_url:
            raise InputError(
                f"endpoint {name} needs a base_url" + (f", or {variable} set." if variable else ".")
            )
        if settings.api_key_env and any(urlsplit(url).username for url in settings.base_url):
            raise InputError(f"endpoint {name} has a login in its base_url and an api_key_env. Keep one.")
        hosted = not settings.free and (bool(preset) or not all(map(is_private, settings.base_url)))
        return Endpoint(name, settings, self._certificates(name, settings), price_list, hosted), quirks

    def _certificates(self, name: str, settings: EndpointSettings) -> str | None:
        if settings.ca_file is None:
            return None
        import ssl

        path = self._base / Path(settings.ca_file).expanduser()
        try:
            ssl.create_default_context(cafile=path)
            return "\n".join(
                re.findall(r"(?s)-----BEGIN CERT.*?END CERTIFICATE-----", path.read_text("latin-1"))
            )
        except OSError as error:
            raise InputError(f"endpoint {name}: cannot read PEM certificates from {path}: {error}") from None


def is_private(url: str) -> bool:
    """Whether the URL's host is plainly on the user's own machine or network."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal", ".svc", ".localhost"))


def _price(settings: ModelSettings, endpoint: Endpoint, model_id: str) -> Price | None:
    if settings.price:
        return price_of(settings.price.model_dump(), "the sweep file")
    if endpoint.settings.free:
        return FREE
    return listed_price(endpoint.price_list, model_id) if endpoint.price_list else None
