"""What was released keeps working. Nothing in a folder such as v1 is ever changed: a new format gets its own."""

import json
import re
import shutil
from pathlib import Path

import promised
import pytest
from conftest import ROOT, query, value
from freeze import LEFT_FOR_LATER, SWEEPS, mock

import sagebench

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def as_released(release, part):
    return json.loads((release / "promised.json").read_text())[part]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name[0] != "."}


def test_python_calls_still_fit(release):
    now = promised.python_names()
    for name, parameters in as_released(release, "python").items():
        positional = [each for each in parameters if not each.startswith("*")]
        assert now[name][: len(positional)] == positional and set(parameters) <= set(now[name]), name
        assert all(each.endswith("=") for each in set(now[name]) - set(parameters)), name


def test_commands_keep_their_flags_and_views_their_columns(release):
    for part, now in (("commands", promised.commands()), ("views", promised.views(release / "run"))):
        lost = {name: set(had) - set(now[name]) for name, had in as_released(release, part).items()}
        assert not any(lost.values()), lost


def test_the_manual_lists_every_public_name():
    text = (ROOT / "docs/stability.md").read_text()
    names = [*promised.python_names(), *(name.split()[-1] for name in promised.commands())]
    assert [name for name in names if not re.search(rf"`{name.split('.')[-1]}[`(]", text)] == []


@pytest.mark.parametrize("run", SWEEPS)
def test_a_stored_run_opens_whole_and_reading_leaves_it_alone(cli, release, run):
    before, expected = files(release / run), as_released(release, run)
    found = promised.contents(release / run)
    assert found["leaderboard"] == expected["leaderboard"]
    assert found["rows"].items() >= expected["rows"].items()
    assert "with" in cli("report", release / run, "-o", release / "report.html").stderr
    assert files(release / run) == before


@pytest.mark.parametrize("run", SWEEPS)
def test_a_stored_run_resumes_with_the_same_cases_and_repeats_no_call(cli, server, release, run):
    server.agents["mock"] = mock
    kept = f"SELECT dialogue_id, turn, raw_output FROM turns WHERE model != '{LEFT_FOR_LATER}' ORDER BY ALL"
    before = query(release / run, kept)
    cli("run", release / SWEEPS[run], "--out", release / run, env={"VLLM_BASE_URL": server.url})

    assert before and query(release / run, kept) == before
    assert not server.seen("service")
    assert value(release / run, "SELECT bool_and(scored = planned) FROM leaderboard")
    assert value(release / run, f"SELECT min(success) FROM leaderboard WHERE model = '{LEFT_FOR_LATER}'") == 1
    cases = """SELECT count(DISTINCT model) = (SELECT count(DISTINCT model) FROM leaderboard) AS met_by_all,
        count(DISTINCT (route, intent, intensity, tactic, facts::TEXT, record::TEXT)) AS versions
        FROM dialogues GROUP BY case_id"""
    assert query(release / run, f"SELECT DISTINCT * FROM ({cases})") == [{"met_by_all": True, "versions": 1}]


def test_a_stored_scenario_means_the_same(cli, release):
    facts = '{"CardValid": false, "CardValid#2": true, "Request": "Renew", "Fee": 10}'
    traced = json.loads(
        cli("scenario", "trace", release / "scenario.yaml", "--facts", facts, "--format", "json").stdout
    )
    assert (
        traced.items()
        >= {"path": ["card", "card", "request"], "action": "Renew", "outputs": {"Weeks": "Two"}}.items()
    )


@pytest.mark.parametrize(
    "command",
    [
        ["run", "sweep.yaml", "--out", "run"],
        ["rejudge", "run", "sweep.yaml"],
        ["sql", "run", "FROM leaderboard"],
        ["report", "run", "-o", "report.html"],
        ["bugs", "run"],
    ],
    ids=lambda command: command[0],
)
def test_a_run_of_a_newer_format_is_refused_and_left_alone(cli, release, command):
    (release / "run/manifest.json").write_text('{"format_version": 99, "laid_out": "otherwise"}')
    before = files(release)
    refused = cli(*command, cwd=release, expect=2).stderr
    assert "run format 99" in refused and "Upgrade sagebench" in refused
    assert files(release) == before


@pytest.mark.parametrize("name", ["sweep.yaml", "scenario.yaml"])
def test_a_file_of_a_newer_format_is_refused_before_its_keys_are_read(release, name):
    (release / name).write_text("format_version: 99\na_key_of_the_future: 1\n")
    with pytest.raises(sagebench.InputError, match=rf"{name}:1.*format_version 99.*Upgrade sagebench"):
        sagebench.run_sweep(release / "sweep.yaml", release / "new")
