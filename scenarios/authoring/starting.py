"""A new scenario from the template, with the schema for editors beside it."""

import json
from pathlib import Path
from shlex import quote

from sagebench.scenarios.authoring.writing import identifier, write_new

SCHEMA_FILE = Path(__file__).with_name("scenario.schema.json")
MAX_ID = 100


def id_from(path: Path) -> str:
    return identifier(path.stem)[:MAX_ID] or "scenario"


def start_scenario(path: Path) -> list[Path]:
    """Returns the files written."""
    template = Path(__file__).with_name("template.yaml").read_text("utf-8")
    shown = quote(str(path)) if str(path).isprintable() else "FILE"
    text = template.replace("id: ID", f"id: {json.dumps(id_from(path), ensure_ascii=False)}").replace(
        "FILE", shown
    )
    write_new(path, f"# yaml-language-server: $schema=./{SCHEMA_FILE.name}\n{text}")
    schema = path.with_name(SCHEMA_FILE.name)
    if schema.exists() or schema.is_symlink():
        return [path]
    write_new(schema, SCHEMA_FILE.read_text("utf-8"))
    return [path, schema]
