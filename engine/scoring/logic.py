"""The scores of report mode, as docs/method.md defines them. Weights and means are left to SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import orjson

from sagebench.engine.procedure.rules import Walk, choose, facts_tested, walk, with_defaults
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.scoring.voting import Opinion
from sagebench.engine.store.records import Exchange, TurnScore
from sagebench.engine.values import Facts, to_json

WRONG_OUTPUTS = 0.7


@dataclass(slots=True)
class Outcome:
    """How a dialogue stood at its last turn."""

    success: float | None
    user_drift: bool | None = None
    reached_route: str | None = None


def format_error_score(turn: int) -> TurnScore:
    score = TurnScore(0, 0, 0, 0, 0, turn=turn, format_error=True)
    score.classification = score.path = score.path_exact = score.path_overlap = score.action = 0.0
    return score


def score_turn(scenario: Scenario, record: Facts, exchange: Exchange, opinion: Opinion) -> TurnScore:
    labels = orjson.loads(exchange.agent_labels or "{}")
    own_facts = {**with_defaults(scenario, labels), **record}
    reference = walk(scenario, {**opinion.reference, **record})
    own_action = walk(scenario, own_facts).action
    score = TurnScore(
        *opinion.grades,
        turn=exchange.turn,
        undetermined=reference.action is None,
        transition_error=None if own_action is None else own_action != exchange.agent_action,
        panel_labels=to_json(opinion.labels),
        reference_labels=to_json(opinion.reference),
        reference_path=list(reference.path),
        agent_labels=exchange.agent_labels,
        agent_action=exchange.agent_action,
    )
    if opinion.labels:
        right = sum(labels.get(name) == value for name, value in opinion.labels.items())
        score.classification = right / len(opinion.labels)
    if reference.action is None:
        return score

    path, outputs = exchange.agent_path or [], orjson.loads(exchange.agent_outputs or "{}")
    shared = _common_prefix(path, reference.path)
    score.reference_action, score.reference_outputs = reference.action, to_json(reference.outputs)
    score.path = shared / max(len(path), len(reference.path))
    score.path_exact = float(score.path == 1)
    score.path_overlap = len(set(path).intersection(reference.path)) / len(reference.path)
    if exchange.agent_action != reference.action:
        score.action = 0.0
    else:
        score.action = 1.0 if outputs == reference.outputs else WRONG_OUTPUTS

    if score.path == 1 and score.action == 1:
        score.nodes_right = len(reference.path)
        return score
    only_outputs = score.path == 1 and score.action == WRONG_OUTPUTS
    index = _where_set(reference, outputs) if only_outputs else max(shared - 1, 0)
    score.nodes_right, score.divergence_node = index, reference.path[index]
    after = index + 1 if shared else 0
    score.divergence_to = path[after] if after < len(path) else exchange.agent_action
    # The label is at fault if following the agent's own labels would also have left this node wrongly.
    own, due = choose(scenario.steps[reference.steps[index]], own_facts)[0], reference.taken[index]
    same_way = own is not None and (own.to, own.action, own.outputs) == (due.to, due.action, due.outputs)
    score.divergence_cause = "transition" if same_way else "label"
    return score


def score_outcome(
    scenario: Scenario, facts: Facts, record: Facts, last: Exchange, opinion: Opinion
) -> Outcome:
    def is_right(due: Walk) -> bool:
        return last.agent_action == due.action and orjson.loads(last.agent_outputs or "{}") == due.outputs

    return outcome_of(scenario, facts, record, opinion, is_right)


def outcome_of(
    scenario: Scenario, facts: Facts, record: Facts, opinion: Opinion, is_right: Callable[[Walk], bool | None]
) -> Outcome:
    reference = walk(scenario, {**opinion.reference, **record})
    if drifted(scenario, facts, record, opinion):
        return Outcome(None, True, reference.route)
    if reference.action is None:
        # Stalling must not pay, but an agent cannot be blamed for a fact that it asked for in vain.
        return Outcome(None if opinion.withheld.intersection(reference.missing) else 0.0, False)
    right = is_right(walk(scenario, {**facts, **record}))
    return Outcome(None if right is None else float(right), False, reference.route)


def drifted(scenario: Scenario, facts: Facts, record: Facts, opinion: Opinion) -> bool:
    """Whether a label of the panel contradicts a fact that the case's route tests."""
    differing = [name for name, value in opinion.labels.items() if facts.get(name, value) != value]
    return bool(differing) and not set(differing).isdisjoint(facts_tested(scenario, {**facts, **record}))


def _common_prefix(a: Sequence[str], b: Sequence[str]) -> int:
    for index, (left, right) in enumerate(zip(a, b, strict=False)):
        if left != right:
            return index
    return min(len(a), len(b))


def _where_set(reference: Walk, outputs: Facts) -> int:
    """The first node whose word on some output the agent did not keep; the last, if it made one up."""
    last_set = {name: index for index, branch in enumerate(reference.taken) for name in branch.outputs}
    wrong = [index for name, index in last_set.items() if outputs.get(name) != reference.outputs[name]]
    return min(wrong, default=len(reference.path) - 1)
