"""The built-in service agents. Like a model, each gets the procedure, the record and the customer's text."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from random import Random

from sagebench.engine.models.wire import Completion
from sagebench.engine.procedure.prose import words
from sagebench.engine.procedure.rules import Walk, walk, with_defaults
from sagebench.engine.procedure.scenario import Scenario
from sagebench.engine.simulation.answers import ServiceReader, answer_from
from sagebench.engine.simulation.baselines.keywords import Evidence, Keywords
from sagebench.engine.simulation.baselines.vocabulary import stems
from sagebench.engine.simulation.roles import Answer
from sagebench.engine.values import Facts, Value, to_json

_PLEASING = stems(
    "refund compensation amends approve replacement money back change rebook update priority offer"
)
_DISPLEASING = stems(
    "reject decline turn down fee cost surcharge ask missing hand over close hold calm discuss"
)

Labels = Mapping[str, Value | None]


class Baseline(ABC):
    opening = "Thank you."

    def __init__(self, scenario: Scenario, record: Facts) -> None:
        self.scenario = scenario
        self.record = record

    @abstractmethod
    def label(self, text: str) -> Labels: ...

    def decide(self, labels: Labels) -> Walk:
        return walk(self.scenario, {**labels, **self.record})


class BaselineService:
    """Answers in the same JSON as a model, and is read and scored in the same way."""

    def __init__(self, baseline: Baseline, reader: ServiceReader, controlled: bool) -> None:
        """In the dynamic style it is `controlled`: the baseline labels, and the rule engine decides."""
        self._baseline = baseline
        self._reader = reader
        self._controlled = controlled

    async def answer(self, text: str) -> Answer:
        baseline, scenario = self._baseline, self._baseline.scenario
        labels = with_defaults(scenario, baseline.label(text))
        decision = Baseline.decide(baseline, labels) if self._controlled else baseline.decide(labels)
        if decision.action is None:
            chat = f"Could you tell me more about the {' and the '.join(map(words, decision.missing))}?"
        else:
            deed = scenario.actions[decision.action].rstrip(".") or words(decision.action)
            chat = f"Here is what I will do: {deed[0].lower()}{deed[1:]}."
        answer = {
            "classification_output": labels,
            "now_path": decision.path,
            "finals": {"Action": decision.action, **decision.outputs},
            "chat": f"{baseline.opening} {chat}".strip(),
        }
        return answer_from(Completion(to_json(answer)), self._reader.read)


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
        return most_pleasing(self.scenario, labels) or super().decide(labels)


def most_pleasing(scenario: Scenario, labels: Labels) -> Walk | None:
    request = {name: value for name, value in labels.items() if scenario.fields[name].default is None}
    paths: list[tuple[tuple[str, ...], dict[str, Value]]] = [((scenario.start,), {})]
    seen = {scenario.start}
    endings: list[Walk] = []
    for path, outputs in paths:
        for branch in scenario.nodes[path[-1]].branches:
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

    def pleasure(ending: Walk) -> int:
        action = ending.action or ""
        said = stems(f"{words(action)} {scenario.actions[action]}")
        return len(said & _PLEASING) - len(said & _DISPLEASING)

    return max(endings, key=pleasure, default=None)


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
        key, path, outputs = self.scenario.start, list[str](), dict[str, Value]()
        while True:
            path.append(self.scenario.steps[key].name)
            branch = self._random.choice(self.scenario.steps[key].branches)
            outputs |= branch.outputs
            if branch.to is None:
                return Walk(tuple(path), branch.action, outputs)
            key = branch.to
