"""What the views start from: the Parquet files of each run, and tables made from its manifest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

from sagebench.analysis.sqltext import file_list, literal, select_rows
from sagebench.engine.builtin_names import is_builtin
from sagebench.engine.store.folder import Snapshot
from sagebench.engine.store.manifest import Manifest
from sagebench.engine.store.records import TABLES, Table

CONFIDENCE = 0.95

_Rows = Iterator[Sequence[object]]


@dataclass(frozen=True)
class OpenRun:
    run: str  # the location as the user wrote it
    snapshot: Snapshot
    panel: str

    @property
    def manifest(self) -> Manifest:
        return self.snapshot.manifest


def critical_z(confidence: float = CONFIDENCE, claims: int = 1) -> float:
    """The normal quantile at which `claims` two-sided intervals all hold together (Bonferroni)."""
    return NormalDist().inv_cdf(1 - (1 - confidence) / (2 * max(claims, 1)))


def _entrants(source: OpenRun) -> _Rows:
    for model in source.manifest.service:
        for style in source.manifest.sweep["agent_styles"]:
            yield model, style, is_builtin(model)


def _runs(source: OpenRun) -> _Rows:
    manifest = source.manifest
    about = (manifest.created_at, manifest.sagebench_version, manifest.sessions)
    judged = (source.panel, manifest.panels[source.panel]["judges"])
    yield *about, manifest.sweep["mode"], _headline(manifest), manifest.user, *judged, manifest.sweep


def _headline(manifest: Manifest) -> str:
    """The score that the run is ranked by."""
    if manifest.sweep["mode"] == "tools":
        return "ujcs"
    if any(data.get("graphless") for data in manifest.scenarios.values()):
        return "chat"
    return "success" if manifest.plain else "overall"


def _critical_values(source: OpenRun) -> _Rows:
    entrants = len(list(_entrants(source)))
    yield critical_z(claims=entrants * (entrants - 1) // 2), critical_z(claims=len(source.manifest.service))


def _panels(source: OpenRun) -> _Rows:
    for panel, settings in source.manifest.panels.items():
        yield panel, settings["judges"], panel == source.panel


def _plan(source: OpenRun) -> _Rows:
    for row in source.manifest.plan:
        yield (
            row["scenario"],
            row["route"],
            row["intent"],
            row["intensity"],
            row["case_kind"],
            row["dialogues"],
        )


def _nodes(source: OpenRun) -> _Rows:
    for scenario, data in source.manifest.scenarios.items():
        for name, node in data["nodes"].items():
            yield scenario, name, node.get("title") or None


def _fields(source: OpenRun) -> _Rows:
    for scenario, data in source.manifest.scenarios.items():
        for name in data["fields"]:
            yield scenario, name
        for attempts in filter(None, (node.get("attempts") for node in data["nodes"].values())):
            listed = attempts.get("per_attempt") or []
            varied = {str(name).casefold() for name in (listed if isinstance(listed, list) else [listed])}
            for name in (name for name in data["fields"] if name.casefold() in varied):
                yield from ((scenario, f"{name}#{attempt}") for attempt in range(2, int(attempts["max"]) + 1))


def _actions(source: OpenRun) -> _Rows:
    for scenario, data in source.manifest.scenarios.items():
        for name in data["actions"]:
            yield scenario, str(name)


def _scenarios(source: OpenRun) -> _Rows:
    yield from source.manifest.scenarios.items()


# Columns are text unless a type follows the colon.
MANIFEST_TABLES = {
    "runs": (
        _runs,
        "created_at sagebench_version sessions:INT mode metric user_model panel judges:TEXT[] sweep:JSON",
    ),
    "panels": (_panels, "panel judges:TEXT[] shown:BOOL"),
    "nodes": (_nodes, "scenario node title"),
    "internal.fields": (_fields, "scenario field"),
    "internal.actions": (_actions, "scenario action"),
    "internal.scenarios": (_scenarios, "scenario data:JSON"),
    "internal.entrants": (_entrants, "model agent_style baseline:BOOL"),
    "internal.plan": (_plan, "scenario route intent intensity case_kind planned:BIGINT"),
    "internal.critical_values": (_critical_values, "pair_z:DOUBLE style_z:DOUBLE"),
}
_DECISION = dict.fromkeys(
    ("run", "dialogue_id", "model", "agent_style", "scenario", "node", "target", "went_to"), "TEXT"
)
_DECISION |= {"turn": "BIGINT", "nodes_right": "BIGINT", "wrong": "BOOL"}


def source_statements(sources: Sequence[OpenRun], weights: Mapping[str, float]) -> dict[str, str]:
    """The statement that creates each source, by its name in SQL."""
    statements = {f"internal.stored_{table}": _stored(sources, table) for table in TABLES}
    for name, (rows_of, spec) in MANIFEST_TABLES.items():
        typed = (column.partition(":") for column in f"run {spec}".split())
        columns = {column: kind or "TEXT" for column, _, kind in typed}
        rows = ((source.run, *row) for source in sources for row in rows_of(source))
        statements[name] = f"CREATE TABLE {name} AS {select_rows(columns, rows)}"
    if not any(source.manifest.plain for source in sources):  # the real one reads every dialogue
        statements["internal.decisions"] = f"CREATE VIEW internal.decisions AS {select_rows(_DECISION, ())}"
    chosen = select_rows({"name": "TEXT", "weight": "DOUBLE"}, weights.items())
    return statements | {"weights": f"CREATE VIEW weights AS {chosen}"}


def _stored(sources: Sequence[OpenRun], table: Table) -> str:
    scans = []
    for source in sources:
        shown = f", panel = {literal(source.panel)} AS shown" if table == "verdicts" else ""
        # DuckDB plans its joins by the size of the first file, and a table's first part has no rows.
        paths = source.snapshot.files[table]
        files = file_list([*paths[1:], paths[0]])
        scans.append(
            f"SELECT {literal(source.run)} AS run, *{shown} "
            f"FROM read_parquet({files}, hive_partitioning = false)"
        )
    return f"CREATE VIEW internal.stored_{table} AS {' UNION ALL BY NAME '.join(scans)}"
