"""Agents with one planted fault each, through the whole stack, against scores worked out by hand."""

import json

import pytest
from conftest import query, value, write_sweep
from mock_agents import USUAL_GRADES
from mock_server import MockServer, Raw, Reply
from returns_agents import RETURNS, agent, with_refund, without

REFUND, DECLINE, NO_IBAN = "route-1", "route-2", "without-iban-1"
FAILING_CHECK, FAILING_LABEL = "failing-check_item-1", "failing-send_label-1"
CASES = 8


def first(call):
    return lambda calls: [call, *calls]


AGENTS = {
    "right": agent(),
    "anthropic": agent(reasoning="private thought"),
    "streamed": agent(reasoning="private thought"),
    "anthropic-streamed": agent(reasoning="private thought"),
    "text": agent(in_text=True),
    "amount-as-text": agent(with_refund(amount="100")),
    "amount-as-float": agent(with_refund(amount=100.0)),
    "looks-up-hours": agent(first(("opening_hours", {}))),
    "silent": agent(lambda calls: []),
    "skips": agent(without("send_label")),
    "stops-early": agent(without("refund")),
    "swaps": agent(lambda calls: [*calls[:2], *calls[:1:-1]]),
    "repeats": agent(lambda calls: [*calls[:2], calls[0], *calls[2:]]),
    "invents-amount": agent(with_refund(amount=250)),
    "mixes-up": agent(lambda calls: with_refund(iban=calls[0][1]["order"])(calls)),
    "invents-iban": agent(with_refund(iban="IB000000")),
    "carries-on": agent(errors_ignored=9),
    "retries-once": agent(lambda calls: [*calls[:2], calls[1]], errors_ignored=9),
    "retries-twice": agent(lambda calls: [*calls[:2], calls[1], calls[1]], errors_ignored=9),
    "declines-all": agent(lambda calls: [*calls[:2], ("decline", calls[0][1])]),
    "imagines": agent(first(("search_orders", {})), errors_ignored=1),
    "stumbles": agent(first(("find_order", '{"order": "ORD-')), errors_ignored=1),
    "never-stops": agent(lambda calls: [("opening_hours", {})] * 99),
}


@pytest.fixture(scope="module")
def planted(cli, tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("planted"), MockServer()
    server.agents = AGENTS
    models = {name: {"endpoint": "claude" if "anthropic" in name else "lab"} for name in AGENTS}
    for name in ("streamed", "anthropic-streamed"):
        models[name]["stream"] = True
    models["text"]["tool_protocol"] = "text"
    endpoints = {"claude": {"api": "anthropic", "base_url": server.url}}
    keys = {"mode": "tools", "scenarios": [RETURNS], "models": models, "service": list(AGENTS)}
    cli(
        "run",
        write_sweep(folder / "sweep.json", server, endpoints=endpoints, **keys),
        "--out",
        folder / "run",
    )
    server.close()
    return folder / "run", server


@pytest.fixture(scope="module")
def results(planted):
    rows = query(
        planted[0],
        """SELECT model, split_part(case_id, '/', 2) AS target, ujcs, journey_coverage, journey_failure, success
           FROM dialogues WHERE status = 'scored'""",
    )
    assert len(rows) == CASES * len(AGENTS)
    return {(row.pop("model"), row.pop("target")): tuple(row.values()) for row in rows}


@pytest.mark.parametrize("model", list(AGENTS)[:8])
def test_a_right_agent_scores_1_on_every_case_in_every_protocol(results, model):
    assert {row for (name, _), row in results.items() if name == model} == {(1, 1, None, 1)}


def test_an_agent_that_never_calls_a_tool_scores_0(results):
    assert {row for (name, _), row in results.items() if name == "silent"} == {(0, 0, "skipped_step", 0)}


@pytest.mark.parametrize(
    ("model", "target", "ujcs", "coverage", "failure"),
    [
        ("skips", REFUND, 0, 3 / 4, "skipped_step"),
        ("skips", DECLINE, 1, 1, None),
        ("stops-early", REFUND, 0, 3 / 4, "skipped_step"),
        ("swaps", REFUND, 0, 3 / 4, "wrong_order"),
        ("repeats", REFUND, 0, 1, "repeated_step"),
        ("invents-amount", REFUND, 4 / 5, 1, "invented_parameter"),
        ("mixes-up", REFUND, 4 / 5, 3 / 4, "wrong_parameter"),
        ("invents-iban", NO_IBAN, 0, 1, "invented_parameter"),
        (
            "carries-on",
            FAILING_LABEL,
            1,
            1,
            None,
        ),  # the customer never gave the iban that it would go on with
        ("carries-on", FAILING_CHECK, 0, 1, "carried_on"),
        ("retries-once", FAILING_CHECK, 1, 1, None),
        ("retries-twice", FAILING_CHECK, 0, 1, "repeated_step"),
        ("declines-all", REFUND, 0, 2 / 4, "wrong_branch"),
        ("imagines", REFUND, 0, 1, "unknown_tool"),
        ("stumbles", REFUND, 4 / 5, 1, "broken_arguments"),
        ("stumbles", DECLINE, 2 / 3, 1, "broken_arguments"),
    ],
)
def test_each_planted_fault_gets_its_score_and_its_name(results, model, target, ujcs, coverage, failure):
    assert results[model, target] == (pytest.approx(ujcs), coverage, failure, failure is None)


@pytest.mark.parametrize(
    ("model", "nodes"),
    [("skips", ["label"]), ("invents-amount", ["money"]), ("right", []), ("swaps", ["label"])],
)
def test_the_node_view_names_where_the_fault_is(planted, model, nodes):
    wrong = f"SELECT node FROM node_metrics WHERE model = '{model}' AND first_divergences > 0"
    assert [row["node"] for row in query(planted[0], wrong)] == nodes


def test_a_wrong_branch_is_put_down_to_the_node_that_forks(planted):
    wrong = "SELECT DISTINCT node FROM divergences WHERE model = 'declines-all' AND cause = 'wrong_branch'"
    assert value(planted[0], wrong) == "policy"


def test_what_is_not_observed_is_null_and_the_run_is_ranked_by_ujcs(planted):
    board = {row["model"]: row for row in query(planted[0], "FROM leaderboard")}
    assert {row["metric"] for row in board.values()} == {"ujcs"}
    assert (board["right"]["rank"], board["right"]["score"], board["silent"]["score"]) == (1, 1, 0)
    for column in (
        "classification",
        "path",
        "logic",
        "overall",
        "undetermined_rate",
        "transition_error_rate",
    ):
        assert board["right"][column] is None
    by_kind = query(
        planted[0], "SELECT case_kind, planned, scored FROM journey_metrics WHERE model = 'right'"
    )
    assert [tuple(row.values()) for row in by_kind] == [
        ("correct_context", 2, 2),
        ("failing_tool", 5, 5),
        ("missing_parameter", 1, 1),
    ]


def test_broken_arguments_are_kept_counted_and_not_sent_back(planted):
    run, server = planted
    calls = query(run, "FROM tool_calls WHERE model = 'stumbles' AND case_id LIKE '%route-2%' ORDER BY round")
    assert [(call["status"], call["counts_as"]) for call in calls] == [
        ("broken_arguments", "step"),
        ("ok", "retry"),
        ("ok", "step"),
        ("ok", "step"),
    ]
    assert calls[0]["arguments"] == '{"order": "ORD-'
    assert value(run, "SELECT sum(broken_arguments) FROM tool_metrics WHERE model = 'stumbles'") == CASES
    for message in (
        message for request in server.seen("service", "stumbles") for message in request.messages
    ):
        assert all(
            isinstance(json.loads(c["function"]["arguments"]), dict) for c in message.get("tool_calls", ())
        )


def test_the_cap_on_calls_ends_the_dialogue_as_the_models_fault(planted):
    ended = "SELECT DISTINCT end_reason, status, success FROM dialogues WHERE model = 'never-stops'"
    assert query(planted[0], ended) == [{"end_reason": "too_many_calls", "status": "scored", "success": 0}]
    assert (
        value(
            planted[0], "SELECT max(position) FROM tool_calls WHERE model = 'never-stops' AND status = 'ok'"
        )
        == 20
    )


def test_reasoning_goes_back_to_its_provider_and_never_to_the_customer(planted):
    run, server = planted
    for model in ("streamed", "anthropic", "anthropic-streamed"):
        request = next(each for each in server.seen("service", model) if each.results)
        replayed, answer = request.messages[-2:]
        if model == "streamed":
            assert replayed["reasoning_content"] == "private thought"
            assert replayed["tool_calls"][0]["extra_content"] == {"signature": "s"}
            assert answer["tool_call_id"] == replayed["tool_calls"][0]["id"]
        else:
            assert replayed["content"][0] == {
                "type": "thinking",
                "thinking": "private thought",
                "signature": "s",
            }
            assert answer["content"][0]["tool_use_id"] == replayed["content"][1]["id"]
    assert value(run, "SELECT count(*) FROM turns WHERE reply_text LIKE '%private%'") == 0
    assert value(run, "SELECT count(*) FROM turns WHERE reasoning LIKE 'private%'") == 3 * CASES


def test_preflight_tells_a_misconfigured_server_from_a_weak_model(cli, server, tmp_path):
    right = agent()

    def with_tools(answer):
        return lambda request: answer if request.offered else right(request)

    server.agents = {
        "right": right,
        "weak": lambda request: "I would rather chat.",
        "unparsed": with_tools('<tool_call>{"name": "get_locker_code", "arguments": {}}</tool_call>'),
        "refusing": with_tools(Raw(400, "auto tool choice requires --enable-auto-tool-choice")),
        "no-replay": lambda request: Raw(400, "unexpected role tool") if request.results else right(request),
        "blind": lambda request: Raw(
            200,
            {
                "choices": [{"message": {"content": "Hi."}}],
                "usage": {"prompt_tokens": 30, "completion_tokens": 2},
            },
        ),
    }
    service = [f"lab/{name}" for name in server.agents]
    sweep = write_sweep(tmp_path / "sweep.json", server, mode="tools", scenarios=[RETURNS], service=service)
    log = " ".join(cli("run", sweep, "--out", tmp_path / "run", expect=3).stderr.split())
    for expected in (
        "lab/weak: it did not call the tool",
        "Parked lab/unparsed: its tool call came back as text",
        "Parked lab/refusing: the server answers plain requests, but refuses a request with tools",
        "Parked lab/no-replay: the server answers plain requests, but refuses a tool's result",
        "Parked lab/blind: the prompt had 30 tokens with a tool and without",
    ):
        assert expected in log
    scores = query(tmp_path / "run", "SELECT model, ujcs FROM leaderboard WHERE scored > 0")
    assert scores == [{"model": "lab/right", "ujcs": 1}, {"model": "lab/weak", "ujcs": 0}]


def test_a_user_who_invents_the_withheld_value_is_at_fault_and_not_the_agent(cli, server, tmp_path):
    def customer(request):
        order = request.system.partition("- Order: ")[2].split()[0]
        assert "Iban: you do not have it" in request.system
        return f"I return {order}, and my account is IB424242. Well? [END]"

    vote = {"classification": {"request": "Return"}, "chat_quality": USUAL_GRADES}
    server.agents = {
        "user": lambda request: customer(request) if request.role == "user" else "ok",
        "judge": lambda request: vote,
        "trusting": agent(),
        "inventing": agent(with_refund(iban="IB000000")),
        "excusing": agent(with_refund(iban="my account")),
    }
    keys = {"user": "lab/user", "judges": ["lab/judge"], "sampling": {"kinds": "missing_parameter"}}
    service = ["lab/trusting", "lab/inventing", "lab/excusing"]
    sweep = write_sweep(
        tmp_path / "sweep.json", server, mode="tools", scenarios=[RETURNS], service=service, **keys
    )
    assert (
        "the customer gave 'IB424242' as its iban"
        in cli("run", sweep, "--out", tmp_path / "run", expect=3).stderr
    )
    assert query(tmp_path / "run", "SELECT model, status, ujcs FROM dialogues ORDER BY model") == [
        {"model": "lab/excusing", "status": "scored", "ujcs": 0},
        {"model": "lab/inventing", "status": "scored", "ujcs": 0},
        {"model": "lab/trusting", "status": "user_error", "ujcs": None},
    ]


def test_the_panel_can_name_a_request_that_the_graph_does_not_cover(cli, server, tmp_path):
    vote = {"classification": {"request": "Return"}, "uncovered_request": True, "chat_quality": USUAL_GRADES}
    server.agents = {
        "judge": lambda request: vote,
        "right": agent(),
        "strays": agent(first(("book_flight", {}))),
    }
    keys = {
        "judges": ["lab/judge"],
        "service": ["lab/right", "lab/strays"],
        "sampling": {"kinds": "correct_context"},
    }
    sweep = write_sweep(tmp_path / "sweep.json", server, mode="tools", scenarios=[RETURNS], **keys)
    cli("run", sweep, "--out", tmp_path / "run")
    assert query(
        tmp_path / "run", "SELECT DISTINCT model, ujcs, journey_failure FROM dialogues ORDER BY model"
    ) == [
        {"model": "lab/right", "ujcs": 1, "journey_failure": None},
        {"model": "lab/strays", "ujcs": 0, "journey_failure": "uncovered_request"},
    ]


def test_output_that_is_cut_off_runs_no_call(cli, server, tmp_path):
    cut_off = Reply(None, finish="cut_off", calls=[("decline", '{"order": "OR')])
    server.agents = {"agent": lambda request: cut_off if request.role == "service" else agent()(request)}
    sweep = write_sweep(
        tmp_path / "sweep.json", server, mode="tools", scenarios=[RETURNS], service=["lab/agent"]
    )
    cli("run", sweep, "--out", tmp_path / "run")
    assert value(tmp_path / "run", "SELECT [cut_offs, ujcs, chat] FROM leaderboard") == [CASES, 0, 0]
    assert value(tmp_path / "run", "SELECT count(*) FROM tool_calls") == 0
