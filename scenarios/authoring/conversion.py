"""From a table or a flowchart to the text of a scenario file that has passed the checker."""

from dataclasses import dataclass
from pathlib import Path

from sagebench.engine.errors import InputError
from sagebench.engine.files.document import MAX_BYTES, Document
from sagebench.engine.files.tables import TABLE_SUFFIXES
from sagebench.engine.files.text import read_text
from sagebench.engine.procedure.check import checked_scenario
from sagebench.engine.procedure.scenario import Scenario
from sagebench.scenarios.authoring.flowchart import import_flowchart
from sagebench.scenarios.authoring.flowchart_syntax import holds_flowchart
from sagebench.scenarios.authoring.importing import Options
from sagebench.scenarios.authoring.table import import_table
from sagebench.scenarios.authoring.writing import as_yaml

_CHART_SUFFIXES = (".mmd", ".mermaid", ".md", ".markdown")
_ADVICE = "The phrases are made from the headings. Reword them as your customers would, and add intents."


@dataclass(frozen=True)
class Conversion:
    scenario: Scenario
    text: str
    notes: list[str]


def convert(path: Path, heading: dict[str, str], options: Options) -> Conversion:
    """`heading` has the scenario's id, and any title and about."""
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml", ".json"):
        raise InputError(f"{path} needs no importing, if it is a scenario: try 'sagebench scenario check'.")
    text = "" if suffix in TABLE_SUFFIXES else read_text(path, MAX_BYTES)
    if suffix in _CHART_SUFFIXES or holds_flowchart(text):
        if options.outputs or options.ignore or options.action or options.sheet or options.first_match:
            raise InputError("Of the options for columns, a flowchart takes only --record.")
        imported = import_flowchart(text, str(path), options)
    else:
        imported = import_table(path, options)
    data = heading | imported.data
    scenario = checked_scenario(Document(str(path), data, imported.lines))
    written = as_yaml(data, [_ADVICE])
    if len(written.encode()) > MAX_BYTES:
        raise InputError(f"{path} makes a scenario larger than the limit of {MAX_BYTES // 1_000_000} MB.")
    return Conversion(scenario, written, imported.notes)
