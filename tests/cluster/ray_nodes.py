"""A real Ray cluster on loopback, with token authentication. Each node has its own environment and folder."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import requests

HEAD_IP = "127.0.0.2"  # Ray replaces 127.0.0.1 with the machine's network address


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Node:
    def __init__(self, ip, folder, programs, environment, options):
        self.ip, self.folder, self.metrics_port = ip, folder, free_port()
        folder.mkdir()
        # Without this file, a head asks the cloud providers' metadata addresses where it runs.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        settings = {
            "HOME": str(folder),
            "RAY_TMPDIR": str(folder),
            "PATH": f"{programs}{os.pathsep}{os.defpath}",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "RAY_worker_niceness": "0",  # or the other tests starve them
            "RAY_metrics_report_interval_ms": "1000",
            "RAY_health_check_initial_delay_ms": "0",  # a dead node is missed in seconds, not half a minute
            "RAY_health_check_period_ms": "500",
            "DASHBOARD_METRIC_PORT": str(free_port()),
            "AUTOSCALER_METRIC_PORT": str(free_port()),
        }
        options = {
            "node-ip-address": ip,
            "temp-dir": folder / "ray",
            "num-cpus": 1,
            "num-gpus": 0,
            "resources": '{"TPU": 0}',
            "object-store-memory": 200_000_000,
            "metrics-export-port": self.metrics_port,
            "dashboard-agent-listen-port": free_port(),
            "min-worker-port": 0,
            "max-worker-port": 0,
            **options,
        }
        flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
        with (folder / "start.log").open("w") as log:
            self.process = psutil.Popen(
                [programs / "ray", "start", "--block", "--disable-usage-stats", *flags],
                env=os.environ | settings | environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_until_up(self):
        def up():
            log = (self.folder / "start.log").read_text()
            assert self.process.poll() is None, log
            return "Ray runtime started" in log

        wait_for(up, f"node {self.ip}")

    def kill(self):
        """As a power cut would: no process gets to say goodbye."""
        if self.process.poll() is not None:
            return
        frozen = set()
        while more := {self.process, *self.process.children(recursive=True)} - frozen:
            for process in more:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            frozen |= more
        for process in frozen:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, programs=None):
        self._programs = programs or Path(sys.executable).parent
        self._folder = Path(tempfile.mkdtemp(prefix="ray"))  # a short path, since sockets lie below it
        self._nodes = []
        self.token = secrets.token_hex(32)

    def start_head(self, environment):
        port, dashboard = free_port(), free_port()
        self.address, self.url = f"{HEAD_IP}:{port}", f"http://127.0.0.1:{dashboard}"
        options = {
            "head": True,
            "num-cpus": 2,
            "port": port,
            "dashboard-host": "127.0.0.1",
            "dashboard-port": dashboard,
            "ray-client-server-port": free_port(),
        }
        self.head = self._start(environment, options)

    def add_node(self, environment):
        return self._start(environment, {"address": self.address})

    def get(self, path):
        return self._get(self.url + path).json()

    def metrics(self):
        return self._get(f"http://{self.head.ip}:{self.head.metrics_port}/metrics").text

    def ray_job(self, command, *arguments, **options):
        """Ray's own command line."""
        return subprocess.run(
            [self._programs / "ray", "job", command, "--address", self.url, *map(str, arguments)],
            env=os.environ | {"RAY_AUTH_TOKEN": self.token},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            **options,
        )

    def close(self):
        for node in reversed(self._nodes):
            node.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _get(self, url):
        response = requests.get(url, headers={"Authorization": f"Bearer {self.token}"}, timeout=30)
        response.raise_for_status()
        return response

    def _start(self, environment, options):
        number = 2 + len(self._nodes)
        environment = environment | {"RAY_AUTH_TOKEN": self.token, "PYTHONUNBUFFERED": "1"}
        node = Node(f"127.0.0.{number}", self._folder / str(number), self._programs, environment, options)
        self._nodes.append(node)
        node.wait_until_up()
        return node
