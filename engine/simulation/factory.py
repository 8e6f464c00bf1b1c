"""Who plays which part: from the names in a sweep to agents."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from random import Random

from sagebench.engine.knowledge.index import Index
from sagebench.engine.models.client import CallContext, Client
from sagebench.engine.procedure.toolbox import Toolbox
from sagebench.engine.sampling.cases import Case, CaseGenerator
from sagebench.engine.sampling.personas import Persona
from sagebench.engine.sampling.sweep import Sweep
from sagebench.engine.scoring.heuristic_judge import HeuristicJudge
from sagebench.engine.scoring.judges import ModelJudge
from sagebench.engine.simulation.answers import ServiceReader, read_plain
from sagebench.engine.simulation.backend import Backend
from sagebench.engine.simulation.baselines.agents import (
    Appeaser,
    Baseline,
    BaselineService,
    Dice,
    Keyword,
    Oracle,
)
from sagebench.engine.simulation.baselines.keywords import Keywords
from sagebench.engine.simulation.baselines.scripted_user import ScriptedUser
from sagebench.engine.simulation.baselines.tool_threads import (
    AppeaserThread,
    DiceThread,
    KeywordThread,
    OracleThread,
)
from sagebench.engine.simulation.bot import BotService
from sagebench.engine.simulation.chat_history import open_history
from sagebench.engine.simulation.controller import ControlledEnvironment
from sagebench.engine.simulation.customer import ModelUser
from sagebench.engine.simulation.plugins import (
    PluginJudge,
    PluginService,
    PluginUser,
    ServiceContext,
    UserContext,
)
from sagebench.engine.simulation.prompts import Prompts
from sagebench.engine.simulation.report_agent import DynamicService, Line, PromptedService
from sagebench.engine.simulation.retrieval import Retrieval
from sagebench.engine.simulation.roles import Judge, Service, User
from sagebench.engine.simulation.tool_agent import ActingService, ChatHistory
from sagebench.engine.simulation.tool_environment import ToolEnvironment
from sagebench.engine.simulation.tool_prompts import ToolPrompts
from sagebench.engine.templates import Templates
from sagebench.engine.values import Facts, Value, to_json


class AgentFactory:
    """Makes the agents of one scenario. `names.py` lists the built-in ones."""

    def __init__(
        self,
        generator: CaseGenerator,
        sweep: Sweep,
        templates: Templates,
        clients: Mapping[str, Client],
        index: Index | None,
        plugins: Mapping[str, type],
    ) -> None:
        self.scenario = generator.scenario
        self._sweep = sweep
        self._clients = clients
        self._index = index
        self._plugins = plugins
        self._prompts = Prompts(self.scenario, templates, sweep.max_turns, generator.toolbox is not None)
        self._tool_prompts = ToolPrompts(generator.toolbox, templates) if generator.toolbox else None
        self._reader = ServiceReader(self.scenario)
        self._public = self.scenario.public()

    def user(self, name: str, case: Case, persona: Persona, seed: str, context: CallContext) -> User:
        if name in self._clients:
            return ModelUser(self._clients[name], self._prompts, case, persona, context)
        if name in self._plugins:
            details = case.journey.given() if case.journey else {}
            told = (self._prompts.user(case, persona), dict(case.facts), details)
            return PluginUser(
                self._plugins[name],
                UserContext(*told, persona.intensity, persona.tactic_name, persona.profile, seed),
            )
        return ScriptedUser(self.scenario, case, persona, self._prompts.max_turns, Random(seed))

    def service(
        self, name: str, style: str, case: Case, user: User, seed: str, context: CallContext
    ) -> Service:
        controlled, client, prompts = style == "dynamic", self._clients.get(name), self._prompts
        if name in self._plugins:
            prompt = (
                prompts.capabilities() if self.scenario.graphless else prompts.service(to_json(case.record))
            )
            return PluginService(
                self._plugins[name], ServiceContext(self._public, prompt, deepcopy(case.record)), self._reader
            )
        if client is None:
            return self._built_in(name, controlled, case, user, seed)
        if bot := client.model.bot:
            if bot.send:
                return BotService(client, bot, case.record, context)
            told = (
                prompts.templates.render("bot_record", record=to_json(case.record))
                if bot.record and case.record
                else ""
            )
            return PromptedService(Line(client, context, None), client.request("service"), told, read_plain)
        retrieval = Retrieval(self._index, self._sweep.retrieval, prompts.templates) if self._index else None
        if case.journey and self._tool_prompts:
            toolbox, run, of_tools = case.journey.toolbox, Backend(case.journey).run, self._tool_prompts
            tool_env = (
                ControlledEnvironment(toolbox, run, of_tools.dynamic)
                if controlled
                else ToolEnvironment(toolbox, run, of_tools.static)
            )
            history = open_history(client, prompts.templates, context)
            return ActingService(history, tool_env, self._sweep.max_tool_calls, retrieval)
        line = Line(client, context, retrieval)
        if self.scenario.graphless:
            return PromptedService(line, client.request("service"), prompts.capabilities(), read_plain)
        if controlled:
            return DynamicService(line, prompts, self._reader, case.record)
        request = client.request("service", prompts.service_schema)
        return PromptedService(line, request, prompts.service(to_json(case.record)), self._reader.read)

    def _built_in(self, name: str, controlled: bool, case: Case, user: User, seed: str) -> Service:
        if case.journey is None:
            return BaselineService(self._baseline(name, case.record, user, seed), self._reader, controlled)
        toolbox, run = case.journey.toolbox, Backend(case.journey).run
        # It reads no prompt.
        tool_env = (
            ControlledEnvironment(toolbox, run, lambda _: "") if controlled else ToolEnvironment(toolbox, run)
        )
        return ActingService(
            self._baseline_thread(name, toolbox, user, seed), tool_env, self._sweep.max_tool_calls
        )

    def judge(self, name: str) -> Judge:
        if name in self._clients:
            return ModelJudge(self._clients[name], self._prompts, self._sweep.blind_labels)
        if name in self._plugins:
            return PluginJudge(self._plugins[name], self._prompts)
        return HeuristicJudge(self.scenario)

    def _baseline(self, name: str, record: Facts, user: User, seed: str) -> Baseline:
        match name:
            case "builtin/oracle":
                return Oracle(self._public, record, _disclosed(user))
            case "builtin/keyword":
                return Keyword(self._public, record, self._keywords)
            case "builtin/appeaser":
                return Appeaser(self._public, record, self._keywords)
        return Dice(self._public, record, Random(f"{name} {seed}"))

    def _baseline_thread(self, name: str, toolbox: Toolbox, user: User, seed: str) -> ChatHistory:
        match name:
            case "builtin/oracle":
                return OracleThread(toolbox, _disclosed(user))
            case "builtin/keyword":
                return KeywordThread(toolbox, self._keywords)
            case "builtin/appeaser":
                return AppeaserThread(toolbox, self._keywords)
        return DiceThread(Random(f"{name} {seed}"))

    @cached_property
    def _keywords(self) -> Keywords:
        return Keywords(self._public)


def _disclosed(user: User) -> Mapping[str, Value | None]:
    assert isinstance(user, ScriptedUser), "refused before the run with any other user"
    return user.disclosed
