"""manifest.json: all that a run folder needs to explain itself."""

from dataclasses import dataclass, field, fields
from typing import Any

import orjson

from sagebench.engine.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


@dataclass
class Manifest:
    created_at: str
    sagebench_version: str
    sweep: dict[str, Any]  # as last run, with defaults filled in; it names key variables, never keys
    scenarios: dict[str, Any]  # id -> the data of its file
    prompts: dict[str, str]  # name -> template
    service: list[str]  # every model under test, those of earlier sessions included
    user: str
    # name -> its `settings`, and the parameters `sent` in each role; {} for a baseline.
    models: dict[str, Any]
    # What each model is to hold in each agent style: rows of `Plan.rows`.
    plan: list[dict[str, Any]]
    panel: str  # the id of the panel that the views show
    panels: dict[str, Any]  # id -> {"judges": [names], ...}
    prices: dict[str, Any] = field(default_factory=dict)  # name -> USD per million tokens, source and date
    served: dict[str, str] = field(default_factory=dict)  # name -> the model that its server said it was
    # The tactics, the profiles, the knowledge's digest.
    customers: dict[str, Any] = field(default_factory=dict)
    plain: list[str] = field(default_factory=list)  # the service agents that only chat
    sessions: int = 0
    format_version: int = FORMAT_VERSION

    def encode(self) -> bytes:
        return orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def decode(cls, data: bytes, where: str) -> "Manifest":
        try:
            stored = orjson.loads(data)
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{where} has run format {stored['format_version']}, and this sagebench reads up to "
                    f"{FORMAT_VERSION}. Upgrade sagebench."
                )
            return cls(**{each.name: stored[each.name] for each in fields(cls)})
        except (orjson.JSONDecodeError, KeyError, TypeError):
            raise InputError(f"{where}/{MANIFEST} is damaged, or is not sagebench's.") from None
