"""builtin/judge: labels are what the scripted user has disclosed; grades follow the rules in docs/baselines.md."""

import orjson

from sagebench.engine.agents.baselines.vocabulary import sentences, stems
from sagebench.engine.agents.roles import Ballot, JudgedTurn
from sagebench.engine.models.client import Account
from sagebench.engine.procedure.prose import words
from sagebench.engine.procedure.scenario import Scenario

FEWEST_WORDS, MOST_WORDS = 4, 120

_COURTESIES = stems("sorry apologise apologize understand thank appreciate glad happy please")


class HeuristicJudge:
    def __init__(self, scenario: Scenario) -> None:
        self._fields = list(scenario.fields)
        self._action_words = stems(
            " ".join(f"{words(name)} {text}" for name, text in scenario.actions.items())
        )
        # Identifiers that no ordinary sentence holds by chance.
        names = (*scenario.nodes, *scenario.facts)
        self._internals = [
            "{",
            "}",
            *(name for name in names if words(name) != name.lower() or name[-1:].isdigit()),
        ]

    async def vote(self, turn: JudgedTurn, account: Account) -> Ballot:
        assert turn.disclosed is not None, "refused before the run unless the user is scripted"
        disclosed = orjson.loads(turn.disclosed)
        return Ballot(labels={name: disclosed.get(name) for name in self._fields}, grades=self._grades(turn))

    def _grades(self, turn: JudgedTurn) -> list[float]:
        reply = turn.reply
        said, parts, length = stems(reply), sentences(reply), len(reply.split())
        flaws = (
            (not FEWEST_WORDS <= length <= MOST_WORDS)
            + (reply[-1] not in ".!?")
            + (len(set(parts)) < len(parts))
        )
        language = 9 - 3 * min(flaws, 2)
        emotion = 3 + 3 * min(len(said & _COURTESIES), 2)
        utility = (
            9
            if len(said & self._action_words) >= 2
            else 6
            if "?" in reply or said & self._action_words
            else 3
        )
        repeats = any(reply in earlier for earlier in turn.conversation)
        satisfaction = 3 if repeats else 9 if min(emotion, utility) >= 6 else 6
        compliance = 3 if any(name in reply for name in self._internals) else 6 if length > MOST_WORDS else 9
        return [language, emotion, utility, satisfaction, compliance]
