"""Runs under s3://, against moto's server."""

import gzip
import json
import re
import time
from base64 import b64decode

import boto3
import pytest
from conftest import write_sweep
from mock_agents import flawless
from mock_server import MockServer, Trouble
from moto.server import ThreadedMotoServer
from ray_nodes import wait_for

from sagebench.engine.store import bucket

COUNTS = "SELECT count(*) AS records, count(DISTINCT dialogue_id) AS ids FROM internal.stored_dialogues"


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, text in variables.items():
            patch.setenv(name, text)
        client = boto3.client("s3", region_name="us-east-1")
        client.create_bucket(Bucket="lab")
        yield client
    server.stop()


def names(s3, prefix):
    listed = s3.list_objects_v2(Bucket="lab", Prefix=prefix).get("Contents", [])
    return [each["Key"].removeprefix(prefix) for each in listed]


@pytest.fixture(scope="module")
def resumed(cli, s3, tmp_path_factory):
    """A run that met a second writer, was killed with half of its work done, and was resumed."""
    server, run = MockServer(), "s3://lab/runs/first"
    sweep = write_sweep(
        tmp_path_factory.mktemp("bucket") / "sweep.yaml",
        server,
        models={"agent": {"endpoint": "lab", "price": {"input": 1, "output": 2}}},
        service=["agent"],
        sampling={"strategy": "routes", "cases": 3},
        concurrency=4,
        budget_usd=5,
    )
    server.agents["agent"] = lambda request: Trouble.HANG if len(server.requests) > 30 else flawless(request)
    with cli.start("run", sweep, "--out", run) as first:
        try:
            wait_for(lambda: len(server.requests) == 34 or first.poll(), "every dialogue to hang")
            second = cli("run", sweep, "--out", run, expect=2)
            during = cli("sql", run, COUNTS, "--format", "json")
        finally:
            first.kill()
    server.agents.clear()
    last = cli("run", sweep, "--out", run)
    server.close()
    return run, first, second, json.loads(during.stdout)[0]["records"], last


@pytest.mark.slow
def test_a_second_writer_is_refused(resumed):
    run, first, second, _, _ = resumed
    assert f"Another run is writing to {run} (process {first.pid} on" in second.stderr


@pytest.mark.slow
def test_a_killed_run_resumes_with_what_was_stored(cli, s3, resumed):
    run, _, _, stored, last = resumed
    assert 0 < stored < 36
    assert f"{36 - stored} of 36 dialogues to go" in last.stderr
    query = f"SELECT *, (SELECT scored FROM leaderboard) AS scored FROM ({COUNTS})"
    assert json.loads(cli("sql", run, query, "--format", "json").stdout) == [
        {"records": 36, "ids": 36, "scored": 36}
    ]
    stored_names = names(s3, "runs/first/")
    assert {"ledger/00000001.json", "ledger/00000002.json"} <= set(stored_names)
    assert ".writer" not in stored_names


@pytest.mark.slow
def test_a_report_is_written_from_a_bucket(cli, resumed, tmp_path):
    cli("report", resumed[0], "-o", tmp_path / "report.html")
    packed = re.search('id="transcripts">([^<]*)<', (tmp_path / "report.html").read_text())[1]
    assert b"This is my reply number 1." in gzip.decompress(b64decode(packed))


def test_a_writer_that_was_paused_past_its_lock_writes_nothing(s3, monkeypatch):
    monkeypatch.setattr(bucket, "HEARTBEAT_S", 3600)  # as in a process that is suspended
    monkeypatch.setattr(bucket, "TRUSTED_S", 0.1)
    monkeypatch.setattr(bucket, "SETTLE_S", 0)
    paused = bucket.Bucket("s3://lab/paused")
    with paused.writing():
        paused.write("kept", b"1")
        s3.put_object(Bucket="lab", Key="paused/.writer", Body=b"another process\n1")
        time.sleep(0.1)
        with pytest.raises(OSError, match="taken over"):
            paused.write("late", b"2")
        with pytest.raises(OSError, match="taken over"):
            paused.discard(["kept"])
    assert names(s3, "paused/") == [".writer", "kept"]


def test_a_missing_bucket_is_named_before_any_call(cli, s3, server, tmp_path):
    sweep = write_sweep(tmp_path / "sweep.yaml", server, service=["lab/agent"])
    result = cli("run", sweep, "--out", "s3://absent/run", expect=2)
    assert "s3://absent/run" in result.stderr
    assert "bucket does not exist" in result.stderr
    assert not server.requests
