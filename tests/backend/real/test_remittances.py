"""The Remittances suite: each payment needs a quote, and the payer's total and list count the effects."""

import os
import subprocess
import sys

import pytest

from conftest import RULES, free_port, run_tool


@pytest.mark.parametrize(
    ("fault", "kind"),
    [(None, None), ("transaction-pays-twice", "second-payout"), ("transaction-ghost-row", "second-record")],
)
def test_the_sandbox_behind_a_backend_that_is_crashed(tmp_path, fault, kind):
    command = [os.environ["BINARY"], "sandbox", *([f"--fault={fault}"] if fault else [])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sandbox:
        try:
            lines = [sandbox.stdout.readline().strip() for _ in range(10)]
            variables = dict(line.removeprefix("export ").split("=", 1) for line in lines[1:])
            port = free_port()
            arguments = [
                *(
                    f"--base-url=http://127.0.0.1:{port}",
                    "--watch=1s",
                    f"--start={sys.executable} -m forwarder",
                ),
                f"--tap=UPSTREAM={variables['RETRYSAFE_BASE_URL']}",
                *(f"transaction::{rule}" for rule in RULES),
            ]
            code, cases = run_tool(tmp_path, arguments, variables | {"PORT": str(port)})
        finally:
            sandbox.kill()
    assert code == (1 if fault else 0)
    assert [breach["kind"] for breach in cases["crash"].get("breaches", [])] == ([kind] if fault else [])
    assert fault or "failure.one-effect" in cases["crash"]["upheld"]
