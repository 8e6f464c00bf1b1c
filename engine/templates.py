"""Prompt templates. A run stores the ones that it started with, and a sweep can name its own."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from sagebench.engine.errors import InputError


def bundled_prompts() -> dict[str, str]:
    return {
        path.stem: path.read_text("utf-8")
        for path in sorted(Path(__file__).with_name("prompts").glob("*.j2"))
    }


@lru_cache(64)
def _compiled(source: str) -> Template:
    environment = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string(source)
    template.globals = {}  # Jinja's own would be copied for every render
    return template


class Templates:
    def __init__(self, sources: Mapping[str, str]) -> None:
        self._templates = {}
        for name, source in sources.items():
            try:
                self._templates[name] = _compiled(source)
            except TemplateSyntaxError as error:
                raise InputError(f"The {name} prompt, line {error.lineno}: {error.message}") from None

    def render(self, name: str, /, **values: object) -> str:
        try:
            return self._templates[name].render(values).strip()
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"The {name} prompt: {error}. It may use: {', '.join(values)}.") from None
