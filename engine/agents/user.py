"""The customer, played by a model."""

import re

from sagebench.engine.agents.guard import FLAWS, flaw_of
from sagebench.engine.agents.prompting import Prompts
from sagebench.engine.agents.roles import UserFailed, Utterance
from sagebench.engine.customers.parts import Part
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.wire import Message
from sagebench.engine.planning.cases import Case

TRIES = 3

_END = re.compile(r"[*`]*\[END\][*`.]*", re.IGNORECASE)
_SPEAKER = re.compile(r"(customer|user)\s*:\s*", re.IGNORECASE)


def split_end(written: str) -> tuple[str, bool]:
    """The message to deliver, and whether it ends the dialogue."""
    text, marks = _END.subn("", written) if "[" in written else (written, 0)
    text = text.strip()
    return text[speaker.end() :] if (speaker := _SPEAKER.match(text)) else text, marks > 0


class ModelUser:
    def __init__(self, client: Client, prompts: Prompts, case: Case, part: Part, account: Account) -> None:
        self.flaws: list[str] = []
        self._client = client
        self._prompts = prompts
        self._account = account
        self._request = client.request("user")
        self._instructions = prompts.user_instructions(part)
        self._messages: list[Message] = [{"role": "system", "content": prompts.user(case, part)}]
        self._facts = sum(not prompts.scenario.fields[name].tone for name in case.facts)
        self._facts += len(case.journey.given()) if case.journey else 0
        self._turn = 0

    async def speak(self, reply: str | None, awaited: bool = False) -> Utterance:
        self._turn += 1
        cue = self._prompts.user_cue(reply is None, self._turn == self._prompts.max_turns)
        heard = f"{reply}\n\n{cue}" if reply and cue else reply or cue
        self._messages.append({"role": "user", "content": heard})
        for _ in range(TRIES):
            completion = await self._client.complete("user", self._request, self._messages, self._account)
            text, ends = split_end(completion.text)
            flaw = flaw_of(completion, text, self._instructions)
            if not text and flaw is None:
                flaw = self._silence(ends, awaited)
            if flaw is None:
                self._messages[-1:] = (
                    {"role": "user", "content": heard},
                    {"role": "assistant", "content": text},
                )
                return Utterance(text, ends)
            self.flaws.append(flaw)
            reminder = self._prompts.templates.render("user_retry", flaw=flaw)
            self._messages[-1] = {"role": "user", "content": f"{heard}\n\n{reminder}"}
        raise UserFailed(
            f"{TRIES} tries gave no message to deliver; the last {FLAWS[self.flaws[-1]]}: {completion.text[:200]!r}"
        )

    def _silence(self, ends: bool, awaited: bool) -> str | None:
        if not ends:
            return "empty"
        # After as many messages as it has facts, it may go: an agent that asks for ever must not make it the fault.
        return "ended_early" if self._turn == 1 or (awaited and self._turn <= self._facts) else None
