"""Starts loopback servers, and measures one process at a time."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BINARY = str(HERE.parent / "target" / "release" / "retrysafe")
PLAIN_ENV = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME")} | {
    "K6_NO_USAGE_REPORT": "true"
}
Env = dict[str, str]


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: Sequence[str], env: Env | None = None, exits: Sequence[int] = (0,), runs: int = 3) -> Usage:
    """The median of several runs. GNU time reads the peak, since a child of Python starts with Python's memory."""
    usages = []
    for _ in range(runs):
        began = time.perf_counter()
        timed = ["/usr/bin/time", "--quiet", "--output", "usage", "--format", "%U %S %M", *command]
        done = subprocess.run(timed, env=PLAIN_ENV | (env or {}), capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - began
        if done.returncode not in exits:
            raise SystemExit(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout[-3000:]}{done.stderr}")
        user, system, kilobytes = map(float, Path("usage").read_text().split())
        usages.append((seconds, user + system, kilobytes / 1024))
    return Usage(*map(statistics.median, zip(*usages, strict=True)))


def last_report() -> dict[str, Any]:
    return dict(json.loads(Path("reports/report.json").read_text()))


@contextmanager
def serving(command: Sequence[str], lines: int) -> Iterator[list[str]]:
    """Runs a server for the length of the block, which gets the first lines that it printed."""
    with subprocess.Popen(command, env=PLAIN_ENV, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield [server.stdout.readline().strip() for _ in range(lines)]
        finally:
            server.terminate()


@contextmanager
def sandbox(*flags: str, given_accounts: bool = False) -> Iterator[Env]:
    """The sandbox prints the given accounts last, as comments."""
    with serving([BINARY, "sandbox", *flags], 15 if given_accounts else 10) as printed:
        pairs = (line.partition("export ")[2].partition("=") for line in printed[1:])
        yield {name: value for name, _, value in pairs}


@contextmanager
def node_server(window_ms: float = 0, *, tls: bool = False, jitter: bool = False) -> Iterator[Env]:
    """With TLS, its certificate is cert.pem."""
    if tls and not Path("cert.pem").exists():
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=bench"
        extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        subprocess.run(f"{make} {extensions} -out cert.pem -keyout key.pem".split(), capture_output=True, check=True)
    command = ["node", str(HERE / "server.js"), str(window_ms), *(["cert.pem", "key.pem"] if tls else [])]
    with serving(command, 1) as [port], serving(["node", str(HERE / "relay.js"), port], 1) as [relayed]:
        yield {
            "RETRYSAFE_BASE_URL": f"{'https' if tls else 'http'}://127.0.0.1:{relayed if jitter else port}",
            "RETRYSAFE_TENANT": "acme",
            **{f"RETRYSAFE_{name}": f"bench-{name.lower()}" for name in ("API_KEY", "AGENT_ID", "AGENT_API_KEY")},
        }


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*heads: str) -> None:
    print()
    row(*heads)
    print("|" + "---|" * len(heads))
