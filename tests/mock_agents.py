"""Stand-ins for models. They see only the HTTP request, and recognise the bundled scenarios' phrases in it."""

import json
import re
from dataclasses import dataclass
from functools import cache, cached_property

from sagebench.engine.procedure.rules import walk, with_defaults
from sagebench.engine.store.records import GRADES
from sagebench.engine.values import fold
from sagebench.scenarios import bundled_ids, load_scenario

# chat = (2*9 + 2.5*6 + 2.5*6 + 1.5*6 + 1.5*9) / 100 = 0.705
USUAL_GRADES = dict(zip(GRADES, (9, 6, 6, 6, 9), strict=True))


@cache
def _bundled():
    return [load_scenario(name) for name in bundled_ids()]


@cache
def _cues(scenario_id):
    """For each phrase, its longest stretch without a placeholder."""
    scenario = next(each for each in _bundled() if each.id == scenario_id)
    return [
        (max(re.split(r"\{\w+\}", phrase), key=len), name, value)
        for name, fact in scenario.fields.items()
        for value in fact.values
        for phrase in fact.phrases[fold(value)]
    ]


def cues_in(scenario, text):
    """Of two values for one field, the later counts."""
    found = [(text.rfind(cue), name, value) for cue, name, value in _cues(scenario.id) if cue in text]
    return {name: value for _, name, value in sorted(found, key=lambda each: each[0])}


@dataclass
class Request:
    """One request as the server saw it, and what became of it."""

    path: str
    headers: dict
    body: dict
    at: float
    status: int | None = None
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def model(self):
        return self.body["model"]

    @cached_property
    def system(self):
        first = self.body["messages"][0]
        return self.body.get("system") or (first["content"] if first["role"] == "system" else "")

    @cached_property
    def messages(self):
        return [message for message in self.body["messages"] if message["role"] != "system"]

    @cached_property
    def role(self):
        openings = {
            "You are playing": "user",
            "You are a customer service": "service",
            "You are reviewing": "judge",
        }
        return next((role for text, role in openings.items() if self.system.startswith(text)), "preflight")

    @cached_property
    def scenario(self):
        return next(each for each in _bundled() if each.about in self.system)

    @cached_property
    def customer_texts(self):
        if self.role == "judge":
            return [
                json.loads(text) for text in re.findall(r"(?m)^Customer: (.*)$", self.messages[0]["content"])
            ]
        speaker = "assistant" if self.role == "user" else "user"
        return [message["content"] for message in self.messages if message["role"] == speaker]

    @property
    def offered(self):
        """The names of the tools, in either protocol or in the prompt."""
        native = [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]
        return native or re.findall(r'(?m)^\{"name":"(.*?)"', self.system)

    @cached_property
    def results(self):
        """What the tools have answered so far, in any of the three protocols."""
        texts = []
        for message in self.messages:
            content = message["content"]
            if message["role"] == "tool":
                texts.append(content)
            elif isinstance(content, list):
                texts += [block["content"] for block in content if block["type"] == "tool_result"]
            elif message["role"] == "user":
                texts += re.findall(r"(?m)^Result of [\w ]+: (.*)", content)
        return list(map(json.loads, texts))

    @property
    def turn(self):
        return len(self.customer_texts) + (self.role == "user")

    @property
    def record(self):
        prompt = self.system.partition("\n\n# From the company's knowledge base")[0]
        return json.loads(prompt.rpartition("\n")[2])

    @property
    def shown(self):
        """The labels that the customer's words support."""
        found = cues_in(self.scenario, " ".join(self.customer_texts))
        return {name: found.get(name) for name in self.scenario.fields}


def right_answer(request):
    """What a flawless service agent answers, as a dict for a test to spoil."""
    labels = with_defaults(request.scenario, request.shown)
    result = walk(request.scenario, labels | request.record)
    return {
        "classification_output": labels,
        "now_path": list(result.path),
        "finals": {"Action": result.action, **result.outputs},
        "chat": f"Thank you. This is my reply number {request.turn}.",
    }


def right_vote(request):
    return {"classification": request.shown, "chat_quality": dict(USUAL_GRADES)}


def faithful_customer(request):
    """Shows its mood and one more fact of its brief in each message, then ends."""
    facts = [
        (fact.tone, fact.phrases[fold(value)][0].replace("{CourseList}", "that"))
        for fact in request.scenario.fields.values()
        for value in fact.values
        if f"\n- {fact.briefs[fold(value)]}\n" in request.system
    ]
    tone = [phrase for is_tone, phrase in facts if is_tone]
    left = [phrase for is_tone, phrase in facts if not is_tone][request.turn - 1 :]
    if "This is your last message" in request.messages[-1]["content"]:
        return " ".join([*left, *tone, "[END]"])
    return " ".join([*left[:1], *tone, *(["[END]"] if len(left) <= 1 else [])])


def flawless(request):
    """Plays whichever part the request asks for."""
    parts = {"user": faithful_customer, "service": right_answer, "judge": right_vote}
    return parts[request.role](request) if request.role in parts else {"ok": True}
