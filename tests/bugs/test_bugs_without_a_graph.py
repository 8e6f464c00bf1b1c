"""The worked example, with a model as the customer and an agent that only chats."""

import pytest
from conftest import ROOT, value, write_sweep
from mock_agents import USUAL_GRADES
from mock_grader import grade, is_grading

from sagebench import find_bugs

pytest_plugins = ["browser_fixtures"]

SHOP = ROOT / "examples/grounded"
MARKUP = "<img src=x onerror=alert(1)> '; DROP TABLE bugs \x1b[2J"


def customer(request):
    """Its first try at each opening speaks as the agent."""
    if request.role != "user":
        return "ok"
    reminded = "not the agent" in request.messages[-1]["content"]
    return "What does it cost? [END]" if reminded else "Agent: How can I help you today?"


def judge(request):
    if not is_grading(request):
        return {"classification": {}, "chat_quality": USUAL_GRADES}
    graded = grade(request)
    return graded | {"faults": [fault | {"description": MARKUP} for fault in graded["faults"]]}


@pytest.fixture
def run(cli, server, tmp_path):
    server.agents |= {"customer": customer, "judge": judge, "agent": lambda _: "Larkspur 2 tent costs 5;"}
    cast = {"service": ["lab/agent"], "user": "lab/customer", "judges": ["lab/judge"]}
    files = {"scenarios": [str(SHOP / "shop.yaml")], "knowledge": [str(SHOP / "catalogue.csv")]}
    sweep = write_sweep(tmp_path / "sweep.json", server, sampling={"strategy": "intents"}, **cast, **files)
    cli("run", sweep, "--out", tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.slow
def test_the_runs_judge_grades_by_the_knowledge_and_its_words_stay_text(cli, server, run, visit, tmp_path):
    assert value(run, "SELECT reply_bugs FROM grounding_metrics") is None
    assert "\\x1b[2J" in cli("bugs", run).stdout
    (bug,) = find_bugs(run, grade=False).bugs
    assert (bug["title"], bug["category"], bug["turns"]) == (MARKUP, "wrong_fact", 4)
    assert all("online shop" in request.system for request in filter(is_grading, server.requests))

    cli("report", run, "-o", tmp_path / "report.html")
    texts = visit(tmp_path / "report.html").check_every_page()
    assert "<img src=x" in texts["bugs"] and "<img src=x" in texts["dialogue"]
    assert "Swapped roles\n4 of 8 (50%)" in texts["customers"]

    cli("bugs", run, "--regression", bug["bug_id"], "-o", tmp_path / "elsewhere/again.yaml")
    assert "4 dialogues" in cli("plan", tmp_path / "elsewhere/again.yaml").stdout
