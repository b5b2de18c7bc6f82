"""retrysafe beside k6, on the same work."""

import json
import ssl
import urllib.request

from rig import BINARY, HERE, Env, last_report, measure, node_server, row, sandbox, table

REPEATS = 20_000
PAIRS = 200


def k6(script: str, *flags: str) -> list[str]:
    return ["k6", "run", "--quiet", "--address", "127.0.0.1:0", *flags, str(HERE / "k6" / script)]


def compare(what: str, ours: float, theirs: float, unit: str, target: float) -> None:
    ratio = ours / theirs
    verdict = "met" if ratio <= target else "MISSED"
    row(what, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{ratio:.2f}", f"{target}: {verdict}")


def percent_apart(command: list[str], env: Env) -> float:
    measure(command, env, runs=1)
    trust = ssl.create_default_context(cafile="cert.pem")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
    with direct.open(env["RETRYSAFE_BASE_URL"] + "/apart") as answer:
        gaps: list[float] = json.load(answer)
    return 100 * sum(gap > 0.5 for gap in gaps) / len(gaps)


def main() -> None:
    table("Measure", "retrysafe", "Against", "Ratio", "Target")
    replay = [BINARY, "run", "--concurrency", "8", "--exact", "remittances::sender::replay", "--repeat"]
    with node_server() as env:
        ours, tenth = measure([*replay, str(REPEATS)], env), measure([*replay, str(REPEATS // 10)], env)
    with node_server() as env:
        theirs = measure(k6("replay.js", "--vus", "8", "--iterations", str(REPEATS)), env)
    per_request = 1e6 / (2 * REPEATS)
    compare("CPU a request, against k6", ours.cpu_seconds * per_request, theirs.cpu_seconds * per_request, "µs", 0.5)
    compare("Peak memory, against k6", ours.megabytes, theirs.megabytes, "MB", 0.5)
    compare("Peak memory, against a tenth of the work", ours.megabytes, tenth.megabytes, "MB", 1.5)

    with sandbox("--latency", "100ms") as env:
        script = measure(k6("headline.js"), env).seconds
        for profile, target in (("smoke", 0.5), ("standard", 2)):
            seconds = measure([BINARY, "run", "--profile", profile, "--watch", "2s"], env).seconds
            run = last_report()["run"]
            seconds -= (run.get("watched_ms") or 0) / 1000
            what = f"`{profile}` ({run['requests']} requests) at 100 ms, the watch aside, against the k6 script"
            compare(what, seconds, script, "s", target)

    with sandbox() as env:
        measure([BINARY, "run", "--watch", "2s"], env, runs=1)
        compare("Requests in a default run, against the budget", last_report()["run"]["requests"], 330, "", 1)

    with node_server(tls=True, jitter=True) as env:
        pairs = ["--ca-cert", "cert.pem", "--race-width", "2", "--race-rounds", str(PAIRS)]
        our_share = percent_apart([BINARY, "run", *pairs, "--exact", "remittances::sender::race"], env)
        their_share = percent_apart(k6("pairs.js", "--iterations", str(PAIRS)), env)
    compare("Pairs over 0.5 ms apart, against k6", our_share, their_share, "%", 0.5)
