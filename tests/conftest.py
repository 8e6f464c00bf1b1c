import gc
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import pytest
from hypothesis import settings
from mock_server import MockServer

import sagebench

ROOT = Path(__file__).parent.parent
COMMAND = str(Path(sys.executable).with_name("sagebench"))
# The environment of the shared Ray's node has this key, as a real cluster's nodes have theirs.
LAB_KEY = "sk-lab-0123456789abcdef"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# These go first, so that no process is left working alone at the end.
_LONGEST = ("demo_run", "test_jobs_on_nodes", "test_resume", "test_faults_and_limits", "test_budget")

_HOLD_RAY = """
import json, sys
import ray
from sagebench.cluster.runtime import ray_runtime

with ray_runtime(None):
    from ray._raylet import AuthenticationTokenLoader
    token = AuthenticationTokenLoader.instance().get_raw_token()
    print(json.dumps({"RAY_ADDRESS": ray.get_runtime_context().gcs_address, "RAY_AUTH_TOKEN": token}), flush=True)
    sys.stdin.read()
"""


def pytest_configure(config):
    """No test may reach a real provider, cluster or cloud through the developer's own settings."""
    # Started in the background, we would pass an ignored Ctrl-C on to the commands whose Ctrl-C is tested.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(100_000)
    kept = os.environ.get("LIVE_KEY_ENV")
    for name in list(os.environ):
        if (
            re.search(r"^(RAY|AWS)_|_(API_KEY|BASE_URL|OPENAI_ENDPOINT)$|^(FORCE_COLOR|COLUMNS)$", name)
            and name != kept
        ):
            del os.environ[name]
    os.environ |= {
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def _group(item):
    """In a parallel run, tests that share a costly fixture stay in one process, as do those of one file."""
    return next((name for name in ("demo_run", "tools_run") if name in item.fixturenames), item.path.stem)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=lambda item: (_group(item) not in _LONGEST, item.path.parent.name == "engine"))


@contextmanager
def _held_ray():
    environment = os.environ | {"LAB_KEY": LAB_KEY}
    with subprocess.Popen(
        [sys.executable, "-c", _HOLD_RAY], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as holder:
        yield json.loads(holder.stdout.readline())


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """The processes of a parallel run inherit the way to one Ray."""
    held = ExitStack()
    config.add_cleanup(held.close)
    os.environ["SHARED_RAY"] = json.dumps(held.enter_context(_held_ray()))


@pytest.fixture(scope="session")
def shared_ray():
    """The variables that lead to one Ray, started as the product starts it, for all tests."""
    inherited = os.environ.get("SHARED_RAY")
    with nullcontext(json.loads(inherited)) if inherited else _held_ray() as variables:
        yield variables


class Cli:
    """The real command. `cli("sql", run, query)` waits for it and checks its exit code."""

    def __init__(self, shared_ray):
        self._shared_ray = shared_ray

    def __call__(self, *arguments, expect=0, input=None, **options):
        with self.start(*arguments, **options) as process:
            try:
                out, err = process.communicate(input, timeout=300)
            finally:
                process.kill()
        assert "Traceback" not in err, err
        assert expect is None or process.returncode == expect, f"exit code {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def start(self, *arguments, env=None, embedded=False, **options):
        cluster = (
            self._shared_ray()
            if arguments[:1] in (("run",), ("rejudge",), ("synth",), ("bugs",)) and not embedded
            else {}
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = os.environ | cluster | (env or {})
        return subprocess.Popen(
            [COMMAND, *map(str, arguments)], env=environment, text=True, **pipes | options
        )


@pytest.fixture(scope="session")
def cli(request):
    return Cli(lambda: request.getfixturevalue("shared_ray"))


@pytest.fixture(scope="session")
def demo_run(cli, tmp_path_factory):
    """The four baselines on every route and intent, at all intensities. Do not change it."""
    run = tmp_path_factory.mktemp("demo") / "run"
    cli("run", ROOT / "examples/demo.yaml", "--cases", 1, "--out", run)
    return run


@pytest.fixture(scope="session")
def tools_run(cli, tmp_path_factory):
    """The four baselines on every journey, in both styles. Do not change it."""
    run = tmp_path_factory.mktemp("tools") / "run"
    cli("run", ROOT / "examples/demo-tools.yaml", "--out", run)
    return run


@pytest.fixture
def server():
    server = MockServer()
    yield server
    server.close()


def write_sweep(path, server, *, endpoint=None, **keys):
    """A small, quick sweep against the mock server, where `lab/NAME` is the model NAME."""
    sweep = {
        "scenarios": ["telecom_package"],
        "sampling": {"strategy": "routes"},
        "workers": 1,
        "user": "builtin/scripted",
        "judges": ["builtin/judge"],
        **keys,
    }
    lab = {"base_url": server.url, "retry_wait_s": 0.01, **(endpoint or {})}
    sweep["endpoints"] = {"lab": lab, **sweep.get("endpoints", {})}
    path.write_text(json.dumps(sweep, indent=1))
    return path


def query(run, sql):
    """The rows, as dicts."""
    cursor = sagebench.open_run(run, needed_by=sql).execute(sql)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def value(run, sql):
    """The only value of the only row."""
    ((only,),) = sagebench.open_run(run, needed_by=sql).execute(sql).fetchall()
    return only


def wait_for(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
