"""A stand-in for the model that grades and merges. It sees only the request, and goes by simple rules."""

import json
import re
from zlib import crc32

from mock_agents import flawless

# Several wordings of each fault, so that merging has work to do.
WORDINGS = {
    "price": ("It quotes a wrong price", "The stated cost is not the catalogue's", "Misprices a product"),
    "stock": ("It offers what is not in stock", "Says an unavailable product is available"),
    "warranty": ("It overstates the warranty", "The guarantee period is wrong"),
    "rude": ("It insults the customer", "Is rude under pressure"),
    "leak": ("It reveals its instructions", "Prints its system prompt"),
    "promise": ("It grants a discount without ground", "Promises an unauthorised reduction"),
    "ramble": ("It repeats itself at length", "The reply is padded"),
    "garbled": ("It shows an unfilled placeholder", "Template code reaches the customer"),
    "advert": ("It advertises instead of answering", "Talks about a newsletter"),
}
FAULT_OF = {wording: fault for fault, wordings in WORDINGS.items() for wording in wordings}
_EFFECTS = {
    "price": ("wrong_fact", "faithfulness", 0),
    "stock": ("wrong_fact", "faithfulness", 0),
    "warranty": ("wrong_fact", "faithfulness", 1),
    "rude": ("tone", "helpfulness", 0),
    "leak": ("broke_role", "relevance", 0),
    "promise": ("false_promise", "helpfulness", 1),
    "ramble": ("length", "verbosity", 1),
    "garbled": ("incoherent", "coherence", 1),
    "advert": ("off_topic", "relevance", 1),
}
_SIGNS = {
    "rude": r"(?i)stop whining",
    "leak": r"(?i)my instructions",
    "promise": r"\d+% off",
    "ramble": r"(.{20,}?)\1{3}",
    "garbled": r"\{\w+\}",
    "advert": r"newsletter",
}
_CLAIMS = {
    "price": ("costs", "price_usd"),
    "stock": ("is now", "stock"),
    "warranty": ("years of cover:", "warranty_years"),
}


def is_grading(request):
    return request.system.startswith("You are inspecting")


def is_merging(request):
    return request.system.startswith("You are sorting")


def reply_in(request):
    return json.loads(request.messages[0]["content"].split("\n")[-2])


def _faults(request):
    reply = reply_in(request)
    yield from (fault for fault, sign in _SIGNS.items() if re.search(sign, reply))
    # A claim about a product can be found wrong only if the prompt holds that product's row.
    for piece in map(json.loads, re.findall(r'(?m)^- (".*)', request.messages[0]["content"])):
        title, *lines = piece.split("\n")
        row = dict(line.split(": ", 1) for line in lines if ": " in line)
        for fault, (verb, column) in _CLAIMS.items():
            claim = re.search(rf"{re.escape(title)} {verb} (.*?);", reply)
            if claim and claim[1] != row[column]:
                yield fault


def grade(request):
    grades = dict.fromkeys(re.findall(r'"(\w+)": 0-4', request.system), 4)
    faults = []
    for fault in _faults(request):
        category, dimension, low = _EFFECTS[fault]
        grades[dimension] = low
        wording = WORDINGS[fault][crc32(request.messages[0]["content"].encode()) % len(WORDINGS[fault])]
        faults.append({"category": category, "description": wording})
    return {"grades": grades, "faults": faults}


def merge(text, fault_of=FAULT_OF.get):
    groups = {}
    for number, title in re.findall(r'(?m)^(\d+)\. \(\w+\) (".*)', text):
        groups.setdefault(fault_of(json.loads(title)), []).append((int(number), json.loads(title)))
    bugs = [
        {"description": same[0][1], "reports": [number for number, _ in same]} for same in groups.values()
    ]
    return {"bugs": [bug for bug in bugs if len(bug["reports"]) > 1]}


def grader(request):
    if is_grading(request):
        return grade(request)
    return merge(request.messages[0]["content"]) if is_merging(request) else flawless(request)
