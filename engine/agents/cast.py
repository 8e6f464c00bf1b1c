"""Who plays which part: from the names in a sweep to agents."""

from collections.abc import Mapping
from functools import cached_property
from random import Random

from sagebench.engine.agents.answers import ServiceReader
from sagebench.engine.agents.baselines.heuristic_judge import HeuristicJudge
from sagebench.engine.agents.baselines.keywords import Keywords
from sagebench.engine.agents.baselines.scripted_user import ScriptedUser
from sagebench.engine.agents.baselines.services import Appeaser, Dice, Keyword, Oracle
from sagebench.engine.agents.judge import ModelJudge
from sagebench.engine.agents.prompting import Prompts
from sagebench.engine.agents.roles import Judge, Service, User
from sagebench.engine.agents.service import ModelService
from sagebench.engine.agents.user import ModelUser
from sagebench.engine.models.client import Account, Client
from sagebench.engine.planning.cases import Case
from sagebench.engine.store.records import to_json


class Cast:
    """Makes the agents of one scenario. `names.py` lists the built-in ones."""

    def __init__(self, prompts: Prompts, clients: Mapping[str, Client], blind_labels: bool) -> None:
        self.scenario = prompts.scenario
        self.reader = ServiceReader(self.scenario)
        self._public = self.scenario.public()
        self._prompts = prompts
        self._clients = clients
        self._blind_labels = blind_labels
        self._judges: dict[str, Judge] = {}

    def user(self, name: str, case: Case, intensity: str, seed: str, account: Account) -> User:
        if name in self._clients:
            return ModelUser(self._clients[name], self._prompts, case, intensity, account)
        return ScriptedUser(self.scenario, case, intensity, self._prompts.max_turns, Random(seed))

    def service(self, name: str, case: Case, user: User, seed: str, account: Account) -> Service:
        match name:
            case "builtin/oracle":
                assert isinstance(user, ScriptedUser), "refused before the run with any other user"
                return Oracle(self._public, case.record, user.disclosed)
            case "builtin/keyword":
                return Keyword(self._public, case.record, self._keywords)
            case "builtin/appeaser":
                return Appeaser(self._public, case.record, self._keywords)
            case "builtin/random":
                return Dice(self._public, case.record, Random(f"{name} {seed}"))
        return ModelService(self._clients[name], self._prompts, to_json(case.record), account)

    def judge(self, name: str) -> Judge:
        if name not in self._judges:
            client = self._clients.get(name)
            judge = (
                ModelJudge(client, self._prompts, self._blind_labels)
                if client
                else HeuristicJudge(self.scenario)
            )
            self._judges[name] = judge
        return self._judges[name]

    @cached_property
    def _keywords(self) -> Keywords:
        return Keywords(self._public)
