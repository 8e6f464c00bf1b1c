"""What dialogues are likely to take in calls, tokens and money, from the real prompts and before any call."""

from dataclasses import dataclass
from statistics import fmean

from sagebench.engine.agents.prompting import Prompts
from sagebench.engine.agents.roles import JudgedTurn
from sagebench.engine.agents.templates import Templates
from sagebench.engine.models.prices import Usage
from sagebench.engine.scheduling.setup import Setup
from sagebench.engine.store.records import to_json

BYTES_PER_TOKEN = 4
# Guesses at what each agent writes in one turn, in tokens. Reasoning comes on top.
USER_MESSAGE, SERVICE_CHAT, SERVICE_ANSWER, JUDGE_ANSWER = 40, 60, 170, 120


@dataclass(frozen=True)
class Load:
    """What one dialogue asks of one model."""

    model: str
    calls: int
    input_tokens: float
    output_tokens: float


class Estimate:
    def __init__(self, setup: Setup) -> None:
        """Renders every prompt once, so a broken template shows here, before anything starts."""
        self._setup = setup
        templates, sizes = Templates(setup.prompts), []
        for name in setup.scenarios:
            casebook = setup.plan.casebooks[name]
            prompts = Prompts(casebook.scenario, templates, setup.sweep.max_turns)
            case = casebook.case(next(iter(casebook.targets)), 0)
            for intensity in ("zero", "strong"):
                prompts.user_instructions(intensity)
            judged = prompts.judge_turn(JudgedTurn(case.record, [""], "...", None), with_reply=True)
            texts = (
                prompts.user(case, "weak"),
                prompts.service(to_json(case.record)),
                prompts.judge(True, True) + judged,
            )
            sizes.append([len(text.encode()) / BYTES_PER_TOKEN for text in texts])
        weights = [setup.plan.size(name) for name in setup.scenarios]
        self._user, self._service, self._judge = (
            fmean(column, weights) for column in zip(*sizes, strict=True)
        )
        self._longest = max(map(max, sizes)) + setup.sweep.max_turns * (USER_MESSAGE + SERVICE_ANSWER)

    def talking(self, model: str, turns: int) -> list[Load]:
        earlier = turns * (turns - 1) / 2
        user = turns * self._user + earlier * (USER_MESSAGE + SERVICE_CHAT)
        service = turns * (self._service + USER_MESSAGE) + earlier * (USER_MESSAGE + SERVICE_ANSWER)
        loads = [
            Load(self._setup.user, turns, user, turns * USER_MESSAGE),
            Load(model, turns, service, turns * SERVICE_ANSWER),
        ]
        return [load for load in loads if load.model in self._setup.models]

    def judging(self, turns: int) -> list[Load]:
        sweep = self._setup.sweep
        scored, asks = sweep.turns_to_score(turns), 2 if sweep.blind_labels else 1
        read = asks * sum(self._judge + turn * (USER_MESSAGE + SERVICE_CHAT) for turn in scored)
        judges = [name for name in self._setup.judges if name in self._setup.models]
        return [Load(name, asks * len(scored), read, len(scored) * JUDGE_ANSWER) for name in judges]

    def cost(self, load: Load) -> float | None:
        price = self._setup.models[load.model].price
        usage = Usage(round(load.input_tokens), 0, 0, round(load.output_tokens), 0)
        return None if price is None else price.cost(usage)

    def worst_call(self, model: str) -> float:
        """About what the budget reserves for the last call of a long dialogue."""
        called = self._setup.models[model]
        return (
            called.price.worst_case(int(self._longest * BYTES_PER_TOKEN), called.max_tokens or 0)
            if called.price
            else 0.0
        )
