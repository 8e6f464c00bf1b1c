"""One dialogue between a user and a service agent."""

from collections import Counter
from dataclasses import dataclass

from sagebench.engine.models.client import CallContext
from sagebench.engine.models.faults import CallFailed, Fault
from sagebench.engine.simulation.roles import Answer, Awaited, Service, User, UserFailed, Utterance
from sagebench.engine.store.records import Exchange
from sagebench.engine.values import to_json

LOOP_REPEATS = 3  # of one exchange, word for word on both sides


@dataclass(slots=True)
class Transcript:
    exchanges: list[Exchange]
    end_reason: str
    failure: str | None = None
    error: str | None = None
    cause: CallFailed | None = None  # of an endpoint_error


async def converse(user: User, service: Service, max_turns: int, context: CallContext) -> Transcript:
    exchanges: list[Exchange] = []
    seen: Counter[tuple[str, str | None]] = Counter()
    reply = None
    awaited: Awaited = "no"
    for turn in range(1, max_turns + 1):
        context.turn = turn
        try:
            utterance = await user.speak(reply, awaited)
        except (CallFailed, UserFailed) as failure:
            return _failed(exchanges, failure, "user_error")
        if not utterance.text:
            return Transcript(exchanges, "user_ended")
        try:
            answer = await service.answer(utterance.text)
        except CallFailed as failure:
            if failure.fault is Fault.CONVERSATION_CLOSED:
                return Transcript(exchanges, "agent_ended")
            return _failed(exchanges, failure, "endpoint_error")
        exchanges.append(_exchange(turn, utterance, answer))
        if answer.breach:
            return Transcript(exchanges, answer.breach, error=answer.error)
        reply, awaited = answer.chat, answer.awaited
        if utterance.ends and not (awaited == "yes" and turn < max_turns and user.stays()):
            return Transcript(exchanges, "user_ended")
        seen[utterance.text, reply] += 1
        if seen[utterance.text, reply] == LOOP_REPEATS:
            return Transcript(exchanges, "loop")
    return Transcript(exchanges, "max_turns")


def _exchange(turn: int, utterance: Utterance, answer: Answer) -> Exchange:
    return Exchange(
        turn,
        utterance.text,
        utterance.disclosed,
        answer.raw_output,
        answer.reasoning,
        format_error=answer.breach is not None,
        reply_text=answer.chat,
        agent_labels=None if answer.labels is None else to_json(answer.labels),
        agent_path=answer.path,
        agent_action=answer.action,
        agent_outputs=None if answer.outputs is None else to_json(answer.outputs),
        tool_calls=answer.tool_calls,
    )


def _failed(exchanges: list[Exchange], error: CallFailed | UserFailed, blame: str) -> Transcript:
    overflow = isinstance(error, CallFailed) and error.fault is Fault.CONTEXT_OVERFLOW
    failure = "context_overflow" if overflow else blame
    cause = error if isinstance(error, CallFailed) and failure == "endpoint_error" else None
    return Transcript(exchanges, failure, failure, str(error), cause)
