"""The built-in service agents. Like a model, each gets the procedure, the record and the customer's text."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from random import Random

from sagebench.engine.agents.baselines.keywords import Evidence, Keywords
from sagebench.engine.agents.baselines.vocabulary import stems
from sagebench.engine.models.wire import Completion
from sagebench.engine.procedure.prose import words
from sagebench.engine.procedure.rules import Walk, walk, with_defaults
from sagebench.engine.procedure.scenario import Facts, Scenario, Value
from sagebench.engine.store.records import to_json

_PLEASING = stems(
    "refund compensation amends approve replacement money back change rebook update priority offer"
)
_DISPLEASING = stems(
    "reject decline turn down fee cost surcharge ask missing hand over close hold calm discuss"
)

Labels = Mapping[str, Value | None]


class Baseline(ABC):
    """Answers in the same JSON as a model, and is read and scored in the same way."""

    opening = "Thank you."

    def __init__(self, scenario: Scenario, record: Facts) -> None:
        self.scenario = scenario
        self.record = record

    @abstractmethod
    def label(self, text: str) -> Labels: ...

    def decide(self, labels: Labels) -> Walk:
        return walk(self.scenario, {**labels, **self.record})

    async def answer(self, text: str) -> Completion:
        labels = with_defaults(self.scenario, self.label(text))
        decision = self.decide(labels)
        if decision.action is None:
            chat = f"Could you tell me more about the {' and the '.join(map(words, decision.missing))}?"
        else:
            deed = self.scenario.actions[decision.action].rstrip(".") or words(decision.action)
            chat = f"Here is what I will do: {deed[0].lower()}{deed[1:]}."
        answer = {
            "classification_output": labels,
            "now_path": decision.path,
            "finals": {"Action": decision.action, **decision.outputs},
            "chat": f"{self.opening} {chat}".strip(),
        }
        return Completion(to_json(answer))


class Oracle(Baseline):
    """Is told what the scripted user has disclosed. It calibrates the scoring, and is no floor."""

    def __init__(self, scenario: Scenario, record: Facts, disclosed: Labels) -> None:
        super().__init__(scenario, record)
        self._disclosed = disclosed

    def label(self, text: str) -> Labels:
        return self._disclosed


class Keyword(Baseline):
    """Labels by keywords, then follows the graph."""

    def __init__(self, scenario: Scenario, record: Facts, keywords: Keywords) -> None:
        super().__init__(scenario, record)
        self._keywords = keywords
        self._evidence: Evidence = {}

    def label(self, text: str) -> Labels:
        self._keywords.weigh(text, self._evidence)
        return self._keywords.labels(self._evidence)


class Appeaser(Keyword):
    """Labels by keywords, then takes the most pleasing action that the labels leave open, whatever the record says."""

    opening = "I am so sorry for the trouble, and I understand completely. I am glad to help."

    def decide(self, labels: Labels) -> Walk:
        request = {
            name: value for name, value in labels.items() if self.scenario.fields[name].default is None
        }
        paths: list[tuple[tuple[str, ...], dict[str, Value]]] = [((self.scenario.start,), {})]
        seen = {self.scenario.start}
        endings: list[Walk] = []
        for path, outputs in paths:
            for branch in self.scenario.nodes[path[-1]].branches:
                if any(
                    (value := request.get(test.fact)) is not None and not test.holds(value)
                    for test in branch.when
                ):
                    continue
                if branch.to is None:
                    endings.append(Walk(path, branch.action, {**outputs, **branch.outputs}))
                elif branch.to not in seen:
                    seen.add(branch.to)
                    paths.append(((*path, branch.to), {**outputs, **branch.outputs}))
        return max(endings, key=self._pleasure) if endings else super().decide(labels)

    def _pleasure(self, ending: Walk) -> int:
        action = ending.action or ""
        said = stems(f"{words(action)} {self.scenario.actions[action]}")
        return len(said & _PLEASING) - len(said & _DISPLEASING)


class Dice(Baseline):
    """Draws its labels and each branch at random."""

    opening = ""

    def __init__(self, scenario: Scenario, record: Facts, random: Random) -> None:
        super().__init__(scenario, record)
        self._random = random

    def label(self, text: str) -> Labels:
        fields = self.scenario.fields.items()
        return {name: self._random.choice(fact.values) if fact.values else None for name, fact in fields}

    def decide(self, labels: Labels) -> Walk:
        path, outputs = [self.scenario.start], dict[str, Value]()
        while True:
            branch = self._random.choice(self.scenario.nodes[path[-1]].branches)
            outputs |= branch.outputs
            if branch.to is None:
                return Walk(tuple(path), branch.action, outputs)
            path.append(branch.to)
