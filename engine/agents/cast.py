"""Who plays which part: from the names in a sweep to agents."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from random import Random

from sagebench.engine.agents.acting import ActingService, Thread
from sagebench.engine.agents.answers import ServiceReader, read_plain
from sagebench.engine.agents.baselines.heuristic_judge import HeuristicJudge
from sagebench.engine.agents.baselines.keywords import Keywords
from sagebench.engine.agents.baselines.scripted_user import ScriptedUser
from sagebench.engine.agents.baselines.services import (
    Appeaser,
    Baseline,
    BaselineService,
    Dice,
    Keyword,
    Oracle,
)
from sagebench.engine.agents.baselines.tool_threads import (
    AppeaserThread,
    DiceThread,
    KeywordThread,
    OracleThread,
)
from sagebench.engine.agents.bot import BotService
from sagebench.engine.agents.judge import ModelJudge
from sagebench.engine.agents.plugins import (
    PluginJudge,
    PluginService,
    PluginUser,
    ServiceContext,
    UserContext,
)
from sagebench.engine.agents.prompting import Prompts
from sagebench.engine.agents.retrieval import Retrieval
from sagebench.engine.agents.roles import Judge, Service, User
from sagebench.engine.agents.service import DynamicService, Line, PromptedService
from sagebench.engine.agents.templates import Templates
from sagebench.engine.agents.threads import open_thread
from sagebench.engine.agents.tool_prompts import ToolPrompts
from sagebench.engine.agents.user import ModelUser
from sagebench.engine.customers.parts import Part
from sagebench.engine.journeys.backend import Backend
from sagebench.engine.journeys.desk import Desk
from sagebench.engine.journeys.steering import SteeredDesk
from sagebench.engine.journeys.toolbox import Toolbox
from sagebench.engine.knowledge.index import Index
from sagebench.engine.models.client import Account, Client
from sagebench.engine.planning.cases import Case, Casebook
from sagebench.engine.planning.sweep import Sweep
from sagebench.engine.procedure.scenario import Facts, Value
from sagebench.engine.store.records import to_json


class Cast:
    """Makes the agents of one scenario. `names.py` lists the built-in ones."""

    def __init__(
        self,
        casebook: Casebook,
        sweep: Sweep,
        templates: Templates,
        clients: Mapping[str, Client],
        index: Index | None,
        plugins: Mapping[str, type],
    ) -> None:
        self.scenario = casebook.scenario
        self._sweep = sweep
        self._clients = clients
        self._index = index
        self._plugins = plugins
        self._prompts = Prompts(self.scenario, templates, sweep.max_turns, casebook.toolbox is not None)
        self._tool_prompts = ToolPrompts(casebook.toolbox, templates) if casebook.toolbox else None
        self._reader = ServiceReader(self.scenario)
        self._public = self.scenario.public()

    def user(self, name: str, case: Case, part: Part, seed: str, account: Account) -> User:
        if name in self._clients:
            return ModelUser(self._clients[name], self._prompts, case, part, account)
        if name in self._plugins:
            details = case.journey.given() if case.journey else {}
            told = (self._prompts.user(case, part), dict(case.facts), details)
            return PluginUser(
                self._plugins[name], UserContext(*told, part.intensity, part.tactic_name, part.profile, seed)
            )
        return ScriptedUser(self.scenario, case, part, self._prompts.max_turns, Random(seed))

    def service(self, name: str, style: str, case: Case, user: User, seed: str, account: Account) -> Service:
        steered, client, prompts = style == "dynamic", self._clients.get(name), self._prompts
        if name in self._plugins:
            prompt = (
                prompts.capabilities() if self.scenario.graphless else prompts.service(to_json(case.record))
            )
            return PluginService(
                self._plugins[name], ServiceContext(self._public, prompt, deepcopy(case.record)), self._reader
            )
        if client is None:
            return self._built_in(name, steered, case, user, seed)
        if bot := client.model.bot:
            if bot.send:
                return BotService(client, bot, case.record, account)
            told = (
                prompts.templates.render("bot_record", record=to_json(case.record))
                if bot.record and case.record
                else ""
            )
            return PromptedService(Line(client, account, None), client.request("service"), told, read_plain)
        retrieval = Retrieval(self._index, self._sweep.retrieval, prompts.templates) if self._index else None
        if case.journey and self._tool_prompts:
            toolbox, run, of_tools = case.journey.toolbox, Backend(case.journey).run, self._tool_prompts
            desk = (
                SteeredDesk(toolbox, run, of_tools.dynamic)
                if steered
                else Desk(toolbox, run, of_tools.static)
            )
            thread = open_thread(client, prompts.templates, account)
            return ActingService(thread, desk, self._sweep.max_tool_calls, retrieval)
        line = Line(client, account, retrieval)
        if self.scenario.graphless:
            return PromptedService(line, client.request("service"), prompts.capabilities(), read_plain)
        if steered:
            return DynamicService(line, prompts, self._reader, case.record)
        request = client.request("service", prompts.service_schema)
        return PromptedService(line, request, prompts.service(to_json(case.record)), self._reader.read)

    def _built_in(self, name: str, steered: bool, case: Case, user: User, seed: str) -> Service:
        if case.journey is None:
            return BaselineService(self._baseline(name, case.record, user, seed), self._reader, steered)
        toolbox, run = case.journey.toolbox, Backend(case.journey).run
        # It reads no prompt.
        desk = SteeredDesk(toolbox, run, lambda _: "") if steered else Desk(toolbox, run)
        return ActingService(
            self._baseline_thread(name, toolbox, user, seed), desk, self._sweep.max_tool_calls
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

    def _baseline_thread(self, name: str, toolbox: Toolbox, user: User, seed: str) -> Thread:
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
