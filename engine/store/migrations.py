"""The steps from each released format to the next. A new column or manifest key with a default needs none."""

from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from sagebench.engine.store.records import Table

# Every release that stores something new raises this, step or not, so that older releases refuse its runs.
FORMAT_VERSION = 2

PartStep = Callable[[Any], Any]  # from one Arrow record batch to another


class Migration(NamedTuple):
    manifest: Callable[[dict[str, Any]], dict[str, Any]]
    parts: Mapping[Table, PartStep]


def migrated_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    for version in range(max(stored["format_version"], 1), FORMAT_VERSION):
        stored = (
            {"parts_format": version}
            | _FROM.get(version, _NO_STEP).manifest(stored)
            | {"format_version": version + 1}
        )
    return stored


def part_migrations(table: Table, version: int) -> list[PartStep]:
    """The steps, in order, that a part of this format needs."""
    steps = (_FROM.get(each, _NO_STEP).parts for each in range(version, FORMAT_VERSION))
    return [parts[table] for parts in steps if table in parts]


def _manifest_from_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 left each agent's mode to be inferred."""
    mode = stored["sweep"]["mode"]
    if any(scenario.get("graphless") for scenario in stored["scenarios"].values()):
        mode = "graphless"
    modes = {
        name: "plain" if mode == "report" and name in stored["plain"] else mode for name in stored["service"]
    }
    return stored | {"modes": modes, "agent_styles": stored["sweep"]["agent_styles"]}


def _dialogues_from_1(batch: Any) -> Any:
    """Format 1 stored pairs of a customer's and an agent's message, with the journey's score mixed in."""
    import pyarrow as pa  # slow to import, and reading a current run needs none of it
    import pyarrow.compute as pc

    exchanges, journey = batch["exchanges"], batch["journey"]
    pairs = exchanges.flatten()
    old, count = pairs.field, len(pairs)
    customer = {"role": pa.repeat("customer", count), "text": old("user_text"), "disclosed": old("disclosed")}
    agent = {"role": pa.repeat("agent", count), "text": old("reply_text")}
    agent |= {name: old(name) for name in ("raw_output", "reasoning", "format_error")}
    agent |= {name: old(f"agent_{name}") for name in ("labels", "path", "action", "outputs")}
    use, marked = old("tool_calls").type.value_type, ("counts_as", "node", "wrong_parameters")
    agent["tool_calls"] = old("tool_calls").cast(pa.list_(pa.struct(f for f in use if f.name not in marked)))
    sides = [pa.table(side | {"turn": old("turn")}) for side in (customer, agent)]
    alternating = pa.array((side * count + pair for pair in range(count) for side in (0, 1)), pa.int64())
    messages = pa.concat_tables(sides, promote_options="default").take(alternating)
    starts = [0, *accumulate(exchanges.value_lengths().to_pylist())]
    uses = old("tool_calls").to_pylist()
    marks = [
        [{name: each[name] for name in marked} for turn in uses[start:end] for each in turn or ()] or None
        for start, end in pairwise(starts)
    ]
    last_place = pc.subtract(pc.list_value_length(pc.struct_field(journey, "reference_path")), 1).cast(
        pa.int64()
    )
    new = {
        "messages": pa.ListArray.from_arrays(
            [2 * start for start in starts], messages.to_struct_array().combine_chunks()
        ),
        "setback_place": pc.if_else(batch["setback"].is_valid(), last_place, None),
        "expected_calls": pc.struct_field(journey, "expected_calls"),
        "format1_call_marks": pa.array(marks, pa.list_(pa.struct(use.field(name) for name in marked))),
        "format1_journey_detail": pc.struct_field(journey, "detail"),
    }
    kept = {name: batch[name] for name in batch.schema.names if name not in ("exchanges", "journey", "plain")}
    return pa.record_batch(kept | new)


_NO_STEP = Migration(dict, {})
_FROM = {1: Migration(_manifest_from_1, {"dialogues": _dialogues_from_1})}
