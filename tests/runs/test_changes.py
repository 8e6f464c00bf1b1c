"""What may change between the sessions of a run, and what is refused."""

import json

import pytest
from conftest import write_sweep
from mock_server import MockServer

from sagebench import InputError, load_scenario, rejudge, run_sweep

pytest_plugins = ["in_process"]

PRICED = {
    name: {"endpoint": "lab", "price": {"input": 1, "output": 2}, "params": {"max_tokens": 300}}
    for name in "abuj"
}
GROWN = {"strategy": "routes", "cases": 2, "repeats": 2, "intensities": ["zero", "weak"], "pairs": True}
BASE = {
    "service": ["builtin/oracle"],
    "scenarios": ["own.json"],
    "max_turns": 1,
    "agent_styles": ["static", "dynamic"],
    "customers": {"grounding": ["full", "none"]},
    "sampling": GROWN,
}
OWN = {
    "id": "own",
    "fields": {"Request": {"values": ["Cancel", "Extend"]}},
    "start": "ask",
    "nodes": {
        "ask": {
            "branches": [
                {"when": {"Request": "Cancel"}, "action": "Refund"},
                {"otherwise": True, "action": "Add"},
            ]
        }
    },
    "actions": {"Refund": "Pay back.", "Add": "Add a night."},
}


@pytest.fixture
def stored(workers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.json").write_text(json.dumps(OWN))
    (tmp_path / "reordered.json").write_text(
        json.dumps(OWN | {"actions": dict(reversed(OWN["actions"].items()))})
    )
    (tmp_path / "faq.md").write_text("# Can I cancel?\n\nYes, at any time.\n")
    return lambda **change: run_sweep(BASE | change, "run")


def test_whatever_would_drop_or_alter_a_stored_dialogue_is_refused(stored):
    before = stored().done
    for change, named in [
        ({"mode": "tools"}, "mode"),
        ({"max_tool_calls": 3}, "max_tool_calls"),
        ({"agent_styles": ["dynamic"]}, "agent_styles"),
        ({"customers": {"grounding": ["full"]}}, "customers.grounding"),
        ({"customers": BASE["customers"] | {"language": "Chinese"}}, "language"),
        ({"customers": BASE["customers"] | {"tactics": False}}, "tactics"),
        ({"knowledge": ["faq.md"]}, "knowledge"),
        ({"scenarios": ["reordered.json"]}, "another order"),
        ({"sampling": GROWN | {"repeats": 1}}, "sampling.repeats"),
        ({"sampling": GROWN | {"pairs": False}}, "sampling.pairs"),
        ({"sampling": GROWN | {"intensities": ["zero", "strong"]}}, "sampling.intensities"),
        ({"sampling": GROWN | {"intensities": ["zero"]}}, "sampling.intensities"),
        ({"sampling": GROWN | {"intensities": "intent"}}, '-> "intent"'),
        ({"sampling": GROWN | {"strategy": "mixed"}}, "sampling.strategy"),
        ({"scored_turns": "all"}, "sagebench rejudge"),
    ]:
        with pytest.raises(InputError, match=named):
            stored(**change)
    assert stored(sampling=GROWN | {"intensities": "all"}).done == before * 3 // 2


@pytest.mark.parametrize("further", [{"mode": "tools"}, {"knowledge": ["faq.md"]}, {}], ids=str)
def test_the_strategy_may_grow_only_where_cases_do_not_depend_on_it(stored, further):
    kinds = {"kinds": ["correct_context", "failing_tool"]} if "mode" in further else {}
    stored(**further, sampling={"strategy": "routes", **kinds})
    if further:
        with pytest.raises(InputError, match=r"sampling\.strategy"):
            stored(**further, sampling={"strategy": "mixed", **kinds})
    else:
        assert stored(sampling={"strategy": "mixed"}).status == "done"


def test_a_refusal_names_only_what_shrank(stored):
    stored(mode="tools", sampling={"strategy": "mixed", "cases": 2})
    with pytest.raises(InputError) as raised:
        stored(
            mode="tools",
            sampling={"strategy": "routes", "kinds": ["failing_tool"], "cases": 2, "pairs": True},
        )
    assert [line.split(":")[0].strip() for line in str(raised.value).splitlines() if "only grow" in line] == [
        "sampling.kinds",
        "sampling.strategy",
    ]


def test_each_intents_own_intensity_cannot_become_a_list_that_lacks_it(stored):
    stored(sampling={"strategy": "routes"})
    with pytest.raises(InputError, match='"intent" -> '):
        stored(sampling={"strategy": "routes", "intensities": ["weak", "strong"]})


def test_a_further_value_of_a_field_is_a_change(stored, tmp_path):
    stored()
    (tmp_path / "own.json").write_text(json.dumps(OWN).replace('"Extend"', '"Extend", "Move"'))
    with pytest.raises(InputError, match=r"own\.fields\.Request\.values"):
        stored()


def test_a_sweep_may_go_back_to_a_panel_that_has_judged(stored):
    stored()
    rejudge("run", {"judges": ["builtin/judge"], "scored_turns": "all"})
    assert stored().status == "done"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("finished"), MockServer()
    (folder / "own.json").write_text(json.dumps(load_scenario("telecom_package").source))
    keys = {
        "service": ["a"],
        "user": "u",
        "judges": ["j"],
        "models": PRICED,
        "scenarios": [str(folder / "own.json")],
    }
    sweep = write_sweep(folder / "sweep.yaml", server, sampling={"strategy": "routes", "cases": 2}, **keys)
    run_sweep(sweep, folder / "run", in_process=True)
    server.close()
    return folder, json.loads(sweep.read_text())


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"seed": 1}, "seed: 0 -> 1"),
        ({"max_turns": 5}, "max_turns: 10 -> 5"),
        ({"user": "a"}, 'user: "u" -> "a"'),
        ({"sampling": {"strategy": "routes"}}, "sampling.cases: 2 -> 1"),
        (
            {"models": PRICED | {"a": {"endpoint": "lab", "params": {"max_tokens": 9}}}},
            "models.a.params.max_tokens: 300 -> 9",
        ),
        ({"models": PRICED | {"u": PRICED["u"] | {"model": "other"}}}, 'models.u.model: "u" -> "other"'),
        ({"judges": ["j", "b"]}, "sagebench rejudge"),
        ({"prompts": {"service": "prompt.j2"}}, "+Be nice."),
        (
            {"scenarios": ["edited.json"]},
            'scenario telecom_package.nodes.step4.branches[2].action: "ChangeOrder" -> "GoodBye"',
        ),
    ],
)
def test_a_change_that_would_mix_results_is_refused_with_the_difference(
    finished, monkeypatch, change, difference
):
    folder, sweep = finished
    monkeypatch.chdir(folder)
    (folder / "prompt.j2").write_text("Be nice.\n{{ procedure }}")
    edited = json.loads((folder / "own.json").read_text())
    edited["nodes"]["step4"]["branches"][1]["action"] = "GoodBye"
    (folder / "edited.json").write_text(json.dumps(edited))
    manifest = (folder / "run/manifest.json").read_bytes()
    with pytest.raises(InputError) as raised:
        run_sweep(sweep | change, folder / "run")
    assert difference in str(raised.value)
    assert (folder / "run/manifest.json").read_bytes() == manifest


def test_limits_urls_prices_and_keys_may_change(finished):
    folder, sweep = finished
    endpoint = {"base_url": "http://127.0.0.1:9/v1", "requests_per_minute": 5, "api_key_env": "OTHER"}
    models = {name: model | {"price": {"input": 9, "output": 9}} for name, model in PRICED.items()}
    result = run_sweep(
        sweep | {"endpoints": {"lab": endpoint}, "models": models, "budget_usd": 7}, folder / "run"
    )
    assert (result.status, result.done) == ("done", 24)
