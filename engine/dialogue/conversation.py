"""One dialogue between a user and a service agent."""

from collections import Counter
from dataclasses import dataclass

from sagebench.engine.agents.answers import ServiceReader, Unreadable
from sagebench.engine.agents.roles import Service, User, UserFailed, Utterance
from sagebench.engine.models.client import Account
from sagebench.engine.models.faults import CallFailed, Fault
from sagebench.engine.models.wire import Completion
from sagebench.engine.store.records import Exchange, to_json

LOOP_REPEATS = 3  # of one exchange, word for word on both sides


@dataclass(slots=True)
class Transcript:
    exchanges: list[Exchange]
    end_reason: str
    failure: str | None = None
    error: str | None = None


async def converse(
    user: User, service: Service, reader: ServiceReader, max_turns: int, account: Account
) -> Transcript:
    exchanges: list[Exchange] = []
    seen: Counter[tuple[str, str | None]] = Counter()
    reply = None
    for turn in range(1, max_turns + 1):
        account.turn = turn
        try:
            utterance = await user.speak(reply)
        except (CallFailed, UserFailed) as failure:
            return _failed(exchanges, failure, "user_error")
        if not utterance.text:
            return Transcript(exchanges, "user_ended")
        try:
            completion = await service.answer(utterance.text)
        except CallFailed as failure:
            return _failed(exchanges, failure, "endpoint_error")
        exchange, problem = _read(turn, utterance, completion, reader)
        exchanges.append(exchange)
        if exchange.format_error:
            return Transcript(exchanges, "format_error" if problem else completion.finish, error=problem)
        if utterance.ends:
            return Transcript(exchanges, "user_ended")
        reply = exchange.reply_text
        seen[utterance.text, reply] += 1
        if seen[utterance.text, reply] == LOOP_REPEATS:
            return Transcript(exchanges, "loop")
    return Transcript(exchanges, "max_turns")


def _read(
    turn: int, utterance: Utterance, completion: Completion, reader: ServiceReader
) -> tuple[Exchange, str | None]:
    exchange = Exchange(
        turn, utterance.text, utterance.disclosed, completion.text, completion.reasoning, True
    )
    if completion.finish != "stop":
        return exchange, None
    try:
        answer = reader.read(completion.text)
    except Unreadable as problem:
        return exchange, f"unreadable: {problem}"
    exchange.format_error = False
    exchange.reply_text = answer.chat
    exchange.agent_labels = to_json(answer.labels)
    exchange.agent_path = answer.path
    exchange.agent_action = answer.action
    exchange.agent_outputs = to_json(answer.outputs)
    return exchange, None


def _failed(exchanges: list[Exchange], error: CallFailed | UserFailed, blame: str) -> Transcript:
    overflow = isinstance(error, CallFailed) and error.fault is Fault.CONTEXT_OVERFLOW
    failure = "context_overflow" if overflow else blame
    return Transcript(exchanges, failure, failure, str(error))
