"""Certifies stripe-python and boto3 against a loopback server: alone they pass, and inside a naive loop they fail."""

import json
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent


class Handler(BaseHTTPRequestHandler):
    """Answers with an id that depends on the key, as Stripe does, or with nothing, as DynamoDB does."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        key = self.headers["idempotency-key"]
        body = json.dumps({"id": f"pi_{key}", "object": "payment_intent"} if key else {}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def certify(url: str, sdk: str, *habits: str) -> tuple[int, dict[str, dict]]:
    """Return the exit code, and each scenario by its rule."""
    with tempfile.TemporaryDirectory() as out:
        flags = ["--quiet", "--base-url", url, "--suite", HERE / f"{sdk}.toml", "--out", out, "--concurrency", "4"]
        client = [sys.executable, HERE / "client.py", sdk, *habits]
        ran = subprocess.run([sys.argv[1], "certify", *flags, "--", *client], stdout=subprocess.DEVNULL)
        cases = json.loads(Path(out, "report.json").read_text())["cases"]
    others = {case["rule"]: case["verdict"] for case in cases if case["verdict"] != "pass"}
    print(sdk, *habits, f"exit {ran.returncode}; {len(cases) - len(others)} passed; {others}")
    return ran.returncode, {case["rule"]: case for case in cases}


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}"
for sdk in ["stripe", "dynamodb"]:
    code, cases = certify(url, sdk)
    assert code == 0, [case.get("reason") or case.get("breaches") for case in cases.values()]
    assert "client.stable" in cases["client-outage"]["upheld"]
    code, cases = certify(url, sdk, "naive")
    assert code == 1
    assert [breach["kind"] for breach in cases["client-outage"]["breaches"]] == ["changed-key"]
