"""Whole runs of each feature through the command line, against servers that are quick and slow, small and large."""

import shlex

from rig import BINARY, HERE, Env, last_report, measure, row, sandbox, serving, table

WATCH = ("--watch", "2s")
BODY = '{"amount":12}'
EXAMPLES = HERE.parent / "examples"


def timed(what: str, *arguments: str, env: Env | None = None, exits: int = 0, runs: int = 3) -> None:
    """Without a `--watch` among the arguments, the time includes the default watch."""
    usage = measure([BINARY, *arguments], env, exits=(exits,), runs=runs)
    run = last_report()["run"]
    watch = (run.get("watched_ms") or 0) / 1000 if "--watch" in arguments else 0
    row(what, run["requests"], f"{usage.seconds - watch:.1f} s", f"{usage.megabytes:.0f} MB")


def endpoint(latency_ms: int, old_rows: int) -> None:
    with serving(["node", str(HERE / "payments.js"), str(latency_ms), str(old_rows)], 1) as [port]:
        url = f"http://127.0.0.1:{port}"
        target = [f"--base-url={url}", "--suite=idempotency-key", "--var=path=/payments", f"--var=body={BODY}", *WATCH]
        run, listed = ["run", *target], "--var=list_path=/payments"
        timed(f"One endpoint, a list of {old_rows:,} rows, {latency_ms} ms an answer", *run, listed)
        if latency_ms or old_rows:
            return
        timed("`recheck` of that run", "recheck", "reports/report.json", *target, listed, runs=1)
        timed("One endpoint, `--count` by curl", *run, f"--count=curl -s --noproxy '*' {url}/count")
        signer = f"python3 {shlex.quote(str(EXAMPLES / 'signer' / 'sign.py'))}"
        timed("One endpoint, `--signer` in Python", *run, f"--signer={signer}", env={"WEBHOOK_SECRET": "bench"})


def main() -> None:
    table("Run", "Requests", "Time", "Peak memory")
    with sandbox() as env:
        timed("`--profile smoke`", "run", "--profile", "smoke", env=env)
        timed("The default run, with its watch", "run", env=env, runs=1)
    with sandbox("--latency", "100ms", given_accounts=True) as env:
        timed("Given accounts at 180 a minute, with the watch", "run", "--rate", "180/min", env=env, runs=1)

    table("Run, the watch aside", "Requests", "Time", "Peak memory")
    with sandbox() as env:
        for what, repeat in (("a default run", 1), ("`--repeat 10`", 10)):
            measure([BINARY, "run", *WATCH, f"--repeat={repeat}", "--out=stored"], env, runs=1)
            timed(f"`recheck` of {what}", "recheck", "stored/report.json", *WATCH, env=env, runs=1)
    for latency_ms, old_rows in ((0, 0), (0, 1_000), (0, 10_000), (100, 0)):
        endpoint(latency_ms, old_rows)
    for suite in ("path-key", "once"):
        timed(f"`demo --suite {suite}`", "demo", f"--suite={suite}", *WATCH)
    timed("A run that finds a second payout", "demo", "--fault=transaction-pays-twice", *WATCH, exits=1)
    client = str(EXAMPLES / "python" / "client.py")
    timed("`certify --resumes`, the Python example", "certify", "--resumes", "--", "python3", client, runs=1)
