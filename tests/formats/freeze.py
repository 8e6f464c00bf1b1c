"""Makes the runs and `promised.json` from a folder's sweeps. This is done once, when a format is released:

PYTHONPATH=tests python tests/formats/freeze.py tests/formats/v1
"""

import json
import os
import re
import sys
from pathlib import Path

import promised
from mock_server import MockServer

import sagebench

SWEEPS = {"run": "sweep.yaml", "run-tools": "sweep-tools.json"}
LEFT_FOR_LATER = "builtin/oracle"


def mock(request):
    """Always hands over, and as a grader finds every reply unhelpful."""
    if request.system.startswith("You are inspecting"):
        grades = dict.fromkeys(re.findall(r'"(\w+)": 0-4', request.system), 4) | {"helpfulness": 1}
        return {"grades": grades, "faults": [{"category": "unanswered", "description": "It does not help"}]}
    return {"now_path": ["card"], "finals": {"Action": "HandOver"}, "chat": "One moment, please."}


def freeze(folder):
    server = MockServer()
    server.agents["mock"] = mock
    os.environ["VLLM_BASE_URL"] = server.url
    os.chdir(folder)
    sagebench.run_sweep("sweep.yaml", "run", only=["mock"])
    sagebench.rejudge("run", {"judges": ["builtin/judge"], "scored_turns": ["last"]})
    sagebench.rejudge("run", "sweep.yaml")
    sagebench.run_sweep("sweep.yaml", "run", only=["builtin/keyword"], defer_judging=True)
    sagebench.find_bugs("run", grader="mock")
    sagebench.run_sweep("sweep-tools.json", "run-tools", only=["builtin/random"])
    lists = {
        "python": promised.python_names(),
        "commands": promised.commands(),
        "views": promised.views("run"),
        **{run: promised.contents(run) for run in SWEEPS},
    }
    text = re.sub(r"\[[^\[\]]*\]", lambda found: " ".join(found[0].split()), json.dumps(lists, indent=1))
    Path("promised.json").write_text(text + "\n")
    for lock in Path().glob("run*/.*"):
        lock.unlink()


if __name__ == "__main__":
    freeze(sys.argv[1])
