"""A judge, played by a model."""

from functools import cache, partial
from typing import Any, NamedTuple

from sagebench.engine.models.client import CallContext, Client
from sagebench.engine.models.faults import CallFailed, Fault
from sagebench.engine.models.questions import ask
from sagebench.engine.models.structured import Unreadable
from sagebench.engine.models.wire import Message
from sagebench.engine.simulation import answer_formats as shapes
from sagebench.engine.simulation import answers
from sagebench.engine.simulation.prompts import Prompts
from sagebench.engine.simulation.roles import Ballot, JudgedTurn


class _Task(NamedTuple):
    label: bool
    grade: bool
    plain: bool
    system: Message
    request: dict[str, Any]


class ModelJudge:
    def __init__(self, client: Client, prompts: Prompts, blind_labels: bool) -> None:
        self._client = client
        self._prompts = prompts
        self._parts = [(True, False), (False, True)] if blind_labels else [(True, True)]
        self._tasks = cache(self._make_tasks)

    def _make_tasks(self, plain: bool) -> list[_Task]:
        prompts = self._prompts
        return [
            _Task(
                label,
                grade,
                plain,
                {"role": "system", "content": prompts.judge(label, grade, plain)},
                self._client.request(
                    "judge", shapes.judge_schema(prompts.scenario, label, grade, prompts.tools, plain)
                ),
            )
            for label, grade in self._parts
        ]

    async def vote(self, turn: JudgedTurn, context: CallContext) -> Ballot:
        """An outage raises CallFailed: it is no abstention, or scores would depend on the weather."""
        ballot = Ballot()
        raw: list[str] = []
        try:
            for task in self._tasks(turn.plain):
                messages = (
                    task.system,
                    {"role": "user", "content": self._prompts.judge_turn(turn, task.grade)},
                )
                read = partial(self._read, task, ballot)
                await ask(
                    self._client, "judge", task.request, messages, read, self._prompts.templates, context, raw
                )
        except Unreadable as problem:
            ballot = Ballot(error=f"unreadable: {problem}")
        except CallFailed as failure:
            if failure.fault is not Fault.CONTEXT_OVERFLOW:
                raise
            ballot = Ballot(error=str(failure), overflowed=True)
        ballot.raw_output = "\n".join(raw) or None
        return ballot

    def _read(self, task: _Task, ballot: Ballot, text: str) -> None:
        asked = {"label": task.label, "grade": task.grade, "plain": task.plain}
        answers.fill_ballot(ballot, text, self._prompts.scenario, **asked, tools=self._prompts.tools)
