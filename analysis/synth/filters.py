"""Whether a dialogue is fit to learn from. One wrong turn spoils it, as later turns have it as context."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import orjson

from sagebench.analysis.synth.stored import Stored
from sagebench.engine.procedure.rules import walk, with_defaults
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.store.records import FORMAT_ERRORS


class Drop(StrEnum):
    """In the order in which they are tried."""

    not_a_teacher = "Held by an agent that is no teacher; it only supplies wrong answers."
    unscored = "Not judged, or an endpoint, the customer or the panel failed."
    format_error = "The teacher broke the format, refused or was cut off."
    went_in_circles = "Both sides kept repeating themselves."
    customer_drifted = "The judges found that the customer left its facts."
    nothing_stated = "The agent states no labels, path or action that could be learnt."
    wrong_turn = (
        "On some turn the labels, path or action differ from the reference, or do not follow the graph."
    )
    wrong_call = "Some tool call is not the expected one, or was refused."
    wrong_outcome = "It does not end as the case demands."
    poor_reply = "The judges' grades for the replies are below the minimum."
    near_duplicate = "Nearly the same words as a kept dialogue on the same route."
    surplus = "Its route and intensity have their share already."


def fault_of(dialogue: Stored, scenario: Scenario, min_chat: float) -> Drop | None:
    if dialogue.status != "scored" or not dialogue.exchanges:
        return Drop.unscored
    if dialogue.end_reason in FORMAT_ERRORS:
        return Drop.format_error
    if dialogue.end_reason == "loop":
        return Drop.went_in_circles
    if dialogue.user_drift:
        return Drop.customer_drifted
    if dialogue.case_kind is not None:
        if any(map(is_wrong_call, (use for each in dialogue.exchanges for use in each["tool_calls"] or ()))):
            return Drop.wrong_call
    elif any(exchange["agent_labels"] is None for exchange in dialogue.exchanges):
        return Drop.nothing_stated
    elif not all(_is_right(dialogue, exchange, scenario) for exchange in dialogue.exchanges):
        return Drop.wrong_turn
    if dialogue.success != 1:
        return Drop.wrong_outcome
    return Drop.poor_reply if dialogue.chat is None or dialogue.chat < min_chat else None


def is_wrong_call(use: Mapping[str, Any]) -> bool:
    left_the_route = use["counts_as"] in ("departure", "after_departure")
    return left_the_route or bool(use["wrong_parameters"]) or use["status"] not in ("ok", "failed")


def decided_wrongly(exchange: Mapping[str, Any], score: Mapping[str, Any]) -> bool:
    """By the judges' reference. While that is undetermined, the right thing is to ask."""
    return bool(exchange["agent_action"] is not None if score["undetermined"] else score["action"] != 1)


def _is_right(dialogue: Stored, exchange: Mapping[str, Any], scenario: Scenario) -> bool:
    labels = with_defaults(scenario, orjson.loads(exchange["agent_labels"]))
    own = walk(scenario, labels | orjson.loads(dialogue.record))
    if (list(own.path), own.action) != (exchange["agent_path"], exchange["agent_action"]):
        return False
    if own.action is not None and own.outputs != orjson.loads(exchange["agent_outputs"] or "{}"):
        return False
    if (score := dialogue.score_of(exchange["turn"])) is None:
        return True
    return not decided_wrongly(exchange, score) and {score["classification"], score["path"]} <= {1, None}
