"""Gives each test a database, a Redis and a provider of its own, and runs the binary in front of them."""

import collections
import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from pathlib import Path

import psycopg
import pytest

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[2] / "examples" / "backend"
RULES = ["restart", "crash", "dependency-fault", "interleave"]


def free_port():
    """Below the range that outgoing connections take from, and apart from the other workers' ports."""
    first = 12_000 + 1_000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    for port in random.sample(range(first, first + 1_000), 100):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("no port is free")


@contextlib.contextmanager
def serving(command):
    """`command` makes the words to run from a port."""
    port = free_port()
    with subprocess.Popen(command(str(port)), stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(1200):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield port
        finally:
            server.kill()


def run_tool(folder, arguments, variables):
    env = os.environ | variables | {"PYTHONPATH": f"{EXAMPLE}:{HERE}"}
    code = subprocess.run(
        [os.environ["BINARY"], "run", *arguments], cwd=folder, env=env, timeout=900
    ).returncode
    cases = json.loads((folder / "reports/report.json").read_text())["cases"]
    return code, {case["name"].split("::")[-1]: case for case in cases}


class Rig:
    def __init__(self, folder, database, redis, provider):
        self.folder, self.database, self.redis, self.provider = folder, database, redis, provider

    def run(self, commands, *flags, redis=False, tls=False, counted=False, rules=RULES, watch=1, **variables):
        """Returns the exit code, and each case by its rule. With `counted`, --count replaces --provider."""
        port = free_port()
        count = f"--count=curl --silent --noproxy '*' {self.provider}/payouts | grep -o po_ | wc -l"
        arguments = [
            *("--suite=idempotency-key", "--var=path=/payments", '--var=body={"amount":12}'),
            f"--watch={watch}s",
            f"--base-url=http://127.0.0.1:{port}",
            f"--tap=DATABASE_URL={self.database}?sslmode={'require' if tls else 'disable'}",
            count if counted else f"--provider=PAYOUTS_URL={self.provider}",
            *([f"--tap=REDIS_URL={self.redis}"] if redis else []),
            *(f"--start={sys.executable} {command}" for command in commands),
            *("--exact", *(f"idempotency-key::endpoint::{rule}" for rule in rules)),
        ]
        env = variables | {"PORT": str(port), "PAYOUTS_URL": self.provider}
        return run_tool(self.folder, [*arguments, *flags], env)

    def payouts(self):
        """How often the provider has really paid each reference."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        payouts = json.load(opener.open(f"{self.provider}/payouts"))["payouts"]
        return collections.Counter(payout["reference"] for payout in payouts)


@pytest.fixture
def rig(tmp_path):
    cluster, name = os.environ["CLUSTER_URL"], f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{cluster}/postgres", autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    with (
        serving(lambda port: ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]) as redis,
        serving(lambda port: [sys.executable, str(EXAMPLE / "provider.py"), port]) as provider,
    ):
        yield Rig(
            tmp_path, f"{cluster}/{name}", f"redis://127.0.0.1:{redis}/0", f"http://127.0.0.1:{provider}"
        )
