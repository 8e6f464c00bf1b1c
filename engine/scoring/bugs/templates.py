"""The templates of bug finding, and how outside text goes into them."""

from hashlib import blake2b
from pathlib import Path

import orjson

from sagebench.engine.errors import InputError, suggest
from sagebench.engine.files.document import MAX_BYTES
from sagebench.engine.files.text import read_text

MAX_DESCRIPTION_CHARACTERS = 300


def bug_prompts(own_folder: Path | None = None) -> dict[str, str]:
    """By name. A file in `own_folder` replaces the bundled one of its name."""
    bundled = {path.name: path for path in sorted(Path(__file__).with_name("prompts").glob("*.j2"))}
    own = {path.name: path for path in own_folder.glob("*.j2")} if own_folder else {}
    if own_folder and not own:
        raise InputError(f"{own_folder} is no folder with any of {', '.join(bundled)}.")
    for name in sorted(own.keys() - bundled.keys()):
        raise InputError(f"{own[name]} replaces no prompt. {suggest(name, bundled)}")
    return {path.stem: read_text(path, MAX_BYTES) for path in (bundled | own).values()}


def quoted(text: str) -> str:
    """On one line and in quotes, a text cannot pass for a part of the prompt."""
    return orjson.dumps(text).decode()


def digest(*parts: object) -> str:
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=8).hexdigest()


def one_line(description: object) -> str:
    """Empty if it is no text."""
    return " ".join(description.split())[:MAX_DESCRIPTION_CHARACTERS] if isinstance(description, str) else ""
