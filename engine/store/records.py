"""What a run stores. These classes are the one definition of the Parquet columns.

Columns typed `Json` hold a JSON object as text, since their keys differ between scenarios.
"""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

import orjson

from sagebench.engine.values import Json

Table = Literal["dialogues", "verdicts", "calls", "answers"]
# A verdict is written after its dialogue, and a dialogue after its calls.
TABLES: tuple[Table, ...] = ("calls", "dialogues", "verdicts", "answers")

GRADES = (
    "linguistic_quality",
    "anthropomorphism_emotion",
    "content_utility",
    "user_satisfaction",
    "instruction_compliance",
)
# End reasons that are the service model's fault. Its last turn scores 0 on everything.
FORMAT_ERRORS = ("format_error", "refusal", "cut_off", "too_many_calls")
# Failures that running the sweep again retries. `context_overflow` is final.
RETRIED = ("endpoint_error", "user_error", "judge_error")


def to_line(record: "Call | Dialogue | Verdict | StoredAnswer") -> bytes:
    """The form in which a record travels from an actor to the writer."""
    if isinstance(record, Verdict):
        record.means = turn_means(record.scores)
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


@dataclass
class Call:
    """One HTTP attempt. The five token classes do not overlap; all are None if the server gave no usage."""

    session: int  # the how-manieth start of the run
    role: str  # user | service | judge | preflight, or a question's purpose
    model: str  # the sweep's name for the model called
    endpoint: str
    dialogue_id: str | None
    service_model: str | None  # the model under test in that dialogue
    agent_style: str | None
    turn: int | None
    attempt: int
    started_at: float  # seconds since 1970
    latency_ms: float = 0.0
    status: str = "ok"  # or a models.faults.Fault
    http_status: int | None = None
    error: str | None = None
    served_model: str | None = None
    finish_reason: str | None = None  # stop | cut_off | refusal
    uncached_input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    visible_output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None  # 0 for a request that was turned away; None if price or usage is unknown
    charged_usd: float | None = None  # what a budget counts: the cost, or the worst case if usage is unknown


@dataclass
class ToolUse:
    """One call of a tool by the service agent."""

    round: int  # which of its answers in this turn held the call
    tool: str
    arguments: str  # as written, which may not be JSON
    status: str  # ok | failed | rejected | broken_arguments | unknown_tool | not_offered | not_run
    result: Json
    counts_as: str = "after_departure"  # or step | retry | optional | labels | departure
    node: str | None = None  # of a step
    wrong_parameters: list[str] | None = None  # of a step


@dataclass
class Exchange:
    """A customer message and the service agent's answer. The agent's parts are None after a format error."""

    turn: int
    user_text: str
    disclosed: Json | None  # the facts that the scripted user has shown so far
    raw_output: str
    reasoning: str | None
    format_error: bool
    reply_text: str | None = None
    agent_labels: Json | None = None
    agent_path: list[str] | None = None
    agent_action: str | None = None
    agent_outputs: Json | None = None
    tool_calls: list[ToolUse] | None = None  # in tools mode


@dataclass
class StoredCall:
    position: int  # calls that share one may come in any order
    node: str
    tool: str
    arguments: Json


@dataclass
class JourneyScore:
    """A dialogue's calls against the expected ones."""

    ujcs: float
    coverage: float
    failure: str | None  # the name of the first thing that went wrong
    detail: str | None
    expected_calls: list[StoredCall]
    reference_path: list[str]  # up to where the journey breaks off
    reference_action: str | None
    agent_action: str | None
    nodes_right: int
    divergence_to: str | None


@dataclass
class DialogueSummary:
    """Which dialogue this is and how it ended. Verdicts repeat it, so that metrics need no join."""

    dialogue_id: str
    session: int  # a later session's record replaces an earlier one's
    model: str
    mode: str
    agent_style: str
    scenario: str
    case_id: str
    intent: str
    intensity: str
    route: str
    case_kind: str | None  # in tools mode: correct_context | missing_parameter | failing_tool
    tactic: str | None = field(default=None, kw_only=True)
    grounding: str = field(default="full", kw_only=True)
    trial: int
    expected_action: str | None  # None where the journey breaks off before it
    turns: int
    end_reason: str  # user_ended | agent_ended | max_turns | loop | one of FORMAT_ERRORS | the failure


@dataclass
class Dialogue(DialogueSummary):
    failure: str | None  # endpoint_error | user_error | context_overflow; None if it can be judged
    error: str | None
    persona: str  # the profile in words
    facts: Json  # the customer's
    record: Json  # the company's
    started_at: float
    duration_s: float
    exchanges: list[Exchange]
    profile: Json | None = None
    piece_id: str | None = None  # the piece of knowledge that the customer had in mind
    untruth: Json | None = None  # the field that it first got wrong, or its false claim
    user_flaws: list[str] | None = None  # why each undelivered message of a model-backed user was held back
    plain: bool = False  # the agent only chats, so the judges read its action
    pair: str | None = None  # shared with the case that differs from this one at a single node
    pair_place: int | None = None  # that node's index in the path
    setback: str | None = None  # in tools mode: the tool that fails, or the detail that the customer lacks
    journey: JourneyScore | None = None


@dataclass
class Grades:
    linguistic_quality: float | None = None
    anthropomorphism_emotion: float | None = None
    content_utility: float | None = None
    user_satisfaction: float | None = None
    instruction_compliance: float | None = None


@dataclass(kw_only=True)
class Vote(Grades):
    """One judge on one turn. A judge that abstains has no labels and no grades, and says why in `error`."""

    turn: int
    judge: str
    labels: Json | None = None
    withheld: list[str] | None = None  # fields that the agent asked for and the customer kept back
    # In tools mode: the customer asked for something outside the procedure.
    uncovered_request: bool | None = None
    action: str | None = None  # as read from the words of an agent that only chats
    raw_output: str | None = None
    error: str | None = None


@dataclass(kw_only=True)
class TurnScore(Grades):
    """One scored turn. Grades are the panel's means (3 to 9), and 0 after a format error."""

    turn: int
    format_error: bool = False
    undetermined: bool | None = False  # None in tools mode
    classification: float | None = None
    path: float | None = None
    path_exact: float | None = None
    path_overlap: float | None = None
    action: float | None = None
    transition_error: bool | None = None  # None where the agent's own labels lead to no action
    panel_labels: Json | None = None  # only the fields that the panel gave a value
    reference_labels: Json | None = None  # those, and the defaults that applied
    reference_path: list[str] | None = None  # on an undetermined turn, as far as it is known
    reference_action: str | None = None
    reference_outputs: Json | None = None
    agent_labels: Json | None = None
    agent_action: str | None = None
    # How many nodes of reference_path the agent left rightly. If not all, the next is the first divergence.
    nodes_right: int | None = None
    divergence_node: str | None = None
    divergence_cause: str | None = None  # label | transition; in tools mode, the journey's failure
    divergence_to: str | None = None  # the node or action that the agent went to instead


@dataclass
class TurnMeans(Grades):
    """The means over scored turns that are alike in which scores they have, so that any weights can be applied."""

    classification: float | None = None
    path: float | None = None
    action: float | None = None
    turns: int = 0
    format_error: bool = False
    undetermined: bool | None = None
    transition_error: bool | None = None


_weighed = attrgetter(*GRADES, "classification", "path", "action")


def turn_means(scores: list[TurnScore]) -> list[TurnMeans]:
    alike: dict[tuple[bool | None, ...], list[TurnScore]] = {}
    for each in scores:
        unknown = [part is None for part in _weighed(each)]
        alike.setdefault((each.format_error, each.undetermined, each.transition_error, *unknown), []).append(
            each
        )
    return list(map(_means, alike.values()))


def _means(scores: list[TurnScore]) -> TurnMeans:
    first, turns = scores[0], len(scores)
    parts: list[Any] = [
        None if values[0] is None else sum(values) / turns
        for values in zip(*map(_weighed, scores), strict=True)
    ]
    means = TurnMeans(*parts)
    means.turns, means.format_error = turns, first.format_error
    means.undetermined, means.transition_error = first.undetermined, first.transition_error
    return means


@dataclass
class Verdict(DialogueSummary):
    panel: str
    failure: str | None  # judge_error | context_overflow; None if it is scored
    error: str | None
    success: float | None
    user_drift: bool | None
    reached_route: str | None  # the reference's route on the last turn
    scores: list[TurnScore]  # empty after a failure
    votes: list[Vote]
    ujcs: float | None = None  # these three in tools mode, unless the user drifted
    journey_coverage: float | None = None
    journey_failure: str | None = None
    # `to_line` fills it in from `scores`, which DuckDB can only read whole, and so slowly.
    means: list[TurnMeans] = field(default_factory=list)


@dataclass
class StoredAnswer:
    """One attempt at a keyed question. A key has at most one without a failure."""

    key: str
    session: int
    purpose: str
    model: str
    dialogue_id: str | None
    turn: int | None
    failure: str | None = None  # endpoint_error | context_overflow | unreadable
    error: str | None = None
    answer: Json | None = None
    raw_output: str | None = None


RECORDS: dict[Table, type] = {
    "calls": Call,
    "dialogues": Dialogue,
    "verdicts": Verdict,
    "answers": StoredAnswer,
}
