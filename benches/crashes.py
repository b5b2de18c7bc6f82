"""The time that the four rules for a started backend take on a six-step create, the watch aside."""

import socket
from pathlib import Path

from rig import BINARY, last_report, measure, row, serving, table

RULES = ("restart", "crash", "dependency-fault", "interleave")
WATCH_SECONDS = 1


def main() -> None:
    table("Start-up", "Steps", "Trials", "Restarts", "Time, the watch aside")
    for start_up, runs in ((0.3, 3), (15, 1)):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        with serving([BINARY, "demo-backend", "dependencies"], 2) as [store, provider]:
            command = [
                *(BINARY, "run", f"--base-url=http://127.0.0.1:{port}", f"--watch={WATCH_SECONDS}s"),
                *("--suite=idempotency-key", "--var=path=/payments", '--var=body={"amount":12}'),
                f"--start=echo start >> starts; sleep {start_up}; exec {BINARY} demo-backend serve {port} sound",
                *(f"--tap={store}", f"--provider={provider}"),
                *("--exact", *(f"idempotency-key::endpoint::{rule}" for rule in RULES)),
            ]
            seconds = measure(command, runs=runs).seconds - WATCH_SECONDS
        explored = [case["history"]["backend"] for case in last_report()["cases"] if case["rule"] in RULES]
        trials = [trial for it in explored for trial in it["trials"]]
        restarts = len(Path("starts").read_text().split()) // runs - 1
        Path("starts").unlink()
        row(f"{start_up} s", len(explored[0]["plain"]["steps"]), len(trials), restarts, f"{seconds:.1f} s")
