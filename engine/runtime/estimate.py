"""What dialogues are likely to take in calls, tokens and money, from the real prompts and before any call."""

from dataclasses import dataclass
from math import ceil
from statistics import fmean
from typing import NamedTuple

from sagebench.engine.models.prices import Usage
from sagebench.engine.runtime.setup import Setup
from sagebench.engine.sampling.cases import CaseGenerator
from sagebench.engine.sampling.personas import Persona
from sagebench.engine.simulation.journey_progress import JourneyProgress
from sagebench.engine.simulation.prompts import Prompts
from sagebench.engine.simulation.roles import JudgedTurn
from sagebench.engine.simulation.tool_prompts import ToolPrompts
from sagebench.engine.templates import Templates
from sagebench.engine.values import to_json

BYTES_PER_TOKEN = 4
# Guesses at what each agent writes in one turn, in tokens. Reasoning comes on top.
USER_MESSAGE, SERVICE_CHAT, SERVICE_ANSWER, JUDGE_ANSWER = 40, 60, 170, 120
PROFILE = 100
TOOL_CALL = 40  # and as much again for its result
LABEL_CALLS = 2  # in a dialogue under the controller
SAMPLED_CASES = 20


@dataclass(frozen=True)
class Load:
    """What one dialogue asks of one model."""

    model: str
    calls: float
    input_tokens: float
    output_tokens: float


class _Sizes(NamedTuple):
    """The tokens of each agent's prompt, and the tool calls of a journey."""

    user: float
    judge: float
    static: float
    dynamic: float
    tool_calls: float


class Estimate:
    def __init__(self, setup: Setup) -> None:
        """Renders every prompt once, so a broken template shows here, before anything starts."""
        self._setup = setup
        templates = Templates(setup.prompts)
        sizes = [
            _measure(setup.plan.generators[name], templates, setup.sweep.max_turns)
            for name in setup.scenarios
        ]
        weights = [setup.plan.size(name) for name in setup.scenarios]
        self._sizes = _Sizes(*(fmean(column, weights) for column in zip(*sizes, strict=True)))
        chunks = setup.persona_sources.chunks
        chunk = fmean(len(each.text.encode()) for each in chunks[:: len(chunks) // 1000 + 1]) if chunks else 0
        if chunks:
            templates.render("knowledge", pieces=chunks[:1])
        self._chunk = chunk / BYTES_PER_TOKEN
        self._longest = (
            max(map(max, sizes))
            + setup.sweep.retrieval * self._chunk
            + setup.sweep.max_turns * (USER_MESSAGE + SERVICE_ANSWER)
        )

    def talking(self, model: str, turns: int) -> list[Load]:
        """Over the sweep's agent styles, the mean."""
        user = turns * (self._sizes.user + PROFILE + self._chunk) + turns * (turns - 1) / 2 * (
            USER_MESSAGE + SERVICE_CHAT
        )
        by_style = [self._serving(style, turns) for style in self._setup.sweep.agent_styles]
        loads = [
            Load(self._setup.user, turns, user, turns * USER_MESSAGE),
            Load(model, *map(fmean, zip(*by_style, strict=True))),
        ]
        return [load for load in loads if load.model in self._setup.models]

    def _serving(self, style: str, turns: int) -> tuple[float, float, float]:
        """The service agent's calls, input tokens and output tokens."""
        controlled = style == "dynamic"
        prompt = (self._sizes.dynamic if controlled else self._sizes.static) + USER_MESSAGE
        prompt += self._setup.sweep.retrieval * self._chunk
        if self._setup.sweep.mode == "tools":
            rounds = (self._sizes.tool_calls + controlled * LABEL_CALLS) if turns else 0
            calls, written = turns + rounds, turns * SERVICE_CHAT + rounds * TOOL_CALL
            return (
                calls,
                calls * (prompt + (written + turns * USER_MESSAGE + rounds * TOOL_CALL) / 2),
                written,
            )
        kept = USER_MESSAGE + (SERVICE_CHAT if controlled else SERVICE_ANSWER)
        calls = turns * (1 + controlled)
        return calls, calls * (prompt + (turns - 1) / 2 * kept), turns * SERVICE_ANSWER

    def judging(self, turns: int) -> list[Load]:
        sweep = self._setup.sweep
        scored, asks = sweep.turns_to_score(turns), 2 if sweep.blind_labels else 1
        read = asks * sum(self._sizes.judge + turn * (USER_MESSAGE + SERVICE_CHAT) for turn in scored)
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


def _measure(generator: CaseGenerator, templates: Templates, max_turns: int) -> _Sizes:
    toolbox = generator.toolbox
    prompts = Prompts(generator.scenario, templates, max_turns, toolbox is not None)
    case = generator.case(next(iter(generator.targets)), 0)
    for intensity in ("zero", "strong"):
        prompts.user_instructions(Persona(intensity))
    judge = prompts.judge(True, True) + prompts.judge_turn(JudgedTurn(case.record, [""], "...", None), True)
    tool_calls = 0.0
    if generator.scenario.graphless:
        static = dynamic = prompts.capabilities()
    elif toolbox is None:
        static = prompts.service(to_json(case.record))
        dynamic = max(
            prompts.dynamic_labels(case.record), prompts.dynamic_reply(case.route, case.record), key=len
        )
    else:
        of_tools = ToolPrompts(toolbox, templates)
        definitions = [to_json(function.definition._asdict()) for function in toolbox.functions.values()]
        static = of_tools.static + templates.render("tools_in_text", tools=definitions)
        dynamic = of_tools.dynamic(JourneyProgress(toolbox)) + definitions[0]
        sampled = list(generator.targets)[:: ceil(len(generator.targets) / SAMPLED_CASES)]
        journeys = filter(None, (generator.case(target, 0).journey for target in sampled))
        tool_calls = fmean(len(journey.groups) for journey in journeys)
    user, *others = (
        len(text.encode()) / BYTES_PER_TOKEN
        for text in (prompts.user(case, Persona("weak")), judge, static, dynamic)
    )
    return _Sizes._make((user, *others, tool_calls))
