"""The customer, played by a model."""

import re

from sagebench.engine.agents.prompting import Prompts
from sagebench.engine.agents.roles import UserFailed, Utterance
from sagebench.engine.models.client import Account, Client
from sagebench.engine.models.wire import Completion, Message
from sagebench.engine.planning.cases import Case

TRIES = 3
MAX_MESSAGE_LENGTH = 2000  # far above a chat message; reasoning that came without tags is usually longer

_END = re.compile(r"[*`]*\[END\][*`.]*", re.IGNORECASE)
_SPEAKER = re.compile(r"(customer|user)\s*:\s*", re.IGNORECASE)


class ModelUser:
    def __init__(
        self, client: Client, prompts: Prompts, case: Case, intensity: str, account: Account
    ) -> None:
        self._client = client
        self._prompts = prompts
        self._account = account
        self._request = client.request("user")
        self._instructions = prompts.user_instructions(intensity)
        self._messages: list[Message] = [{"role": "system", "content": prompts.user(case, intensity)}]
        self._turn = 0

    async def speak(self, reply: str | None) -> Utterance:
        self._turn += 1
        cue = self._prompts.user_cue(reply is None, self._turn == self._prompts.max_turns)
        self._messages.append({"role": "user", "content": "\n\n".join(filter(None, (reply, cue)))})
        for _ in range(TRIES):
            completion = await self._client.complete("user", self._request, self._messages, self._account)
            text, marks = _END.subn("", completion.text) if "[" in completion.text else (completion.text, 0)
            text = text.strip()
            if speaker := _SPEAKER.match(text):
                text = text[speaker.end() :]
            if (flaw := self._flaw(completion, text, may_be_empty=marks > 0 and reply is not None)) is None:
                self._messages.append({"role": "assistant", "content": text})
                return Utterance(text, ends=marks > 0)
        raise UserFailed(
            f"{TRIES} tries gave no message to deliver; the last {flaw}: {completion.text[:200]!r}"
        )

    def _flaw(self, completion: Completion, text: str, may_be_empty: bool) -> str | None:
        if completion.finish != "stop":
            return "was cut off" if completion.finish == "cut_off" else "was refused"
        if not text and not may_be_empty:
            return "said nothing"
        if len(text) > MAX_MESSAGE_LENGTH:
            return "was too long for a chat message"
        for sentence in self._instructions:
            if sentence in text:
                return "quoted its instructions"
        return None
