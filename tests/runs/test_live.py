"""`make test-live`: a short sweep against a real model behind an OpenAI-compatible URL."""

import os

import pytest
from conftest import query

pytestmark = pytest.mark.live


def test_a_real_model_is_scored_on_every_route(cli, tmp_path):
    url, model, key = (os.environ.get(f"LIVE_{name}") for name in ("URL", "MODEL", "KEY_ENV"))
    if not url or not model:
        pytest.fail(
            "Usage: make test-live LIVE_URL=http://127.0.0.1:8080/v1 LIVE_MODEL=name [LIVE_KEY_ENV=VARIABLE]"
        )
    run = tmp_path / "run"
    arguments = [
        "--model",
        model,
        "--base-url",
        url,
        "--json-schema",
        *(["--api-key-env", key] if key else []),
    ]
    arguments += ["--user", "builtin/scripted", "--judge", "builtin/judge", "--scenario", "telecom_package"]
    arguments += ["--strategy", "routes", "--max-turns", 2, "--concurrency", 1]
    # A small model can ramble for minutes.
    arguments += [
        "--max-tokens",
        os.environ.get("LIVE_MAX_TOKENS") or 300,
    ]
    with cli.start("run", *arguments, "--out", run, as_typed=True, stdout=None, stderr=None) as process:
        assert process.wait() == 0

    (board,) = query(run, "FROM leaderboard")
    assert (board["scored"], board["planned"]) == (12, 12)
    assert board["format_error_rate"] < 1, "not one answer was readable"
    calls = query(run, "FROM calls WHERE status = 'ok' AND role = 'service'")
    assert len(calls) == len(query(run, "FROM turns"))
    assert all(call["input_tokens"] > 0 and call["served_model"] for call in calls)
