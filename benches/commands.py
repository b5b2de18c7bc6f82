"""Every other command, on a small input and on one ten times the size."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from rig import BINARY, HERE, Usage, last_report, measure, row, sandbox, table

CASES_A_RESOURCE = 7


def suite(resources: int) -> str:
    shape = """format = 1
name = "large"
clauses.key = "one record a key"
[shapes.thing]
path = "/wallet/transfers"
key = { in = "header", name = "Idempotency-Key" }
status = { in_flight = [409], changed = [422], missing_key = [400] }
clauses = { new = "key", replay = "key", concurrent = "key", lost = "key", keyless = "key" }
"""
    resource = '[resources.r{0}]\nlike = "thing"\nbody = {{ n = {0}, to = "{{{{ fake.email }}}}" }}\n'
    Path("large.toml").write_text(shape + "".join(map(resource.format, range(resources))))
    return "large.toml"


def openapi(megabytes: int) -> str:
    fields = {f"field{n}": {"type": "string", "description": "What the field holds. " * 4} for n in range(34)}
    key = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}
    paths: dict[str, object] = {}
    schemas: dict[str, object] = {}
    for n in range(megabytes * 190):
        schemas[f"T{n}"] = {
            "type": "object",
            "required": ["field0"],
            "properties": {"id": {"type": "string"}, **fields},
        }
        body = {"description": "", "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/T{n}"}}}}
        paths[f"/things{n}"] = {"post": {"parameters": [key], "requestBody": body, "responses": {"201": body}}}
        paths[f"/things{n}/{{id}}"] = {"get": {"responses": {"200": body}}, "delete": {"responses": {"204": {}}}}
    document = {"openapi": "3.1.0", "info": {"title": "Large"}, "paths": paths, "components": {"schemas": schemas}}
    Path("large.json").write_text(json.dumps(document))
    return "large.json"


def demo(cases: int, *flags: str) -> Usage:
    large = suite(cases // CASES_A_RESOURCE + 1)
    return measure([BINARY, "demo", "--suite", large, "--settle", "10ms", "--quiet", *flags], runs=1)


def merge(cases: int) -> Usage:
    for shard in "12":
        demo(cases, "--shard", f"{shard}/2", "--out", f"{cases}-{shard}")
    return measure([BINARY, "report", f"{cases}-1/report.json", f"{cases}-2/report.json"])


def verify(cases: int) -> Usage:
    """A certificate of the embedded sandbox is judged in full, and then found incomplete."""
    return measure([BINARY, "verify", f"{cases}/certificate.json", "--key", "key.pub"], exits=(3,))


def open_page(cases: int) -> Usage:
    quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags = f"{quiet} --disable-component-update --disable-sync --user-data-dir=browser --screenshot=page.png"
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    return measure(["chromium", *flags.split(), *as_root, Path(f"{cases}/report.html").resolve().as_uri()])


def load(transactions: int) -> Usage:
    with sandbox() as env:
        flags = f"--profile smoke --var amount=0 --concurrency 8 --repeat {transactions}"
        usage = measure([BINARY, "run", *flags.split(), "--exact", "remittances::transaction::replay"], env, runs=1)
    assert last_report()["run"]["requests"] >= 4 * transactions
    return usage


def shown(usage: Usage) -> str:
    return f"{usage.seconds:.3g} s, {usage.megabytes:.0f} MB"


def main() -> None:
    measure([BINARY, "keygen", "key"], runs=1)
    table("Command", "Time and peak memory")
    row("`--version`", shown(measure([BINARY, "--version"], runs=9)))
    row("`list`", shown(measure([BINARY, "list"], runs=9)))
    row("`demo`", shown(measure([BINARY, "demo"])))
    client = str(HERE.parent / "examples" / "python" / "client.py")
    row("`certify`, the Python example", shown(measure([BINARY, "certify", "--", "python3", client], runs=1)))

    scaled: list[tuple[str, int, Callable[[int], Usage]]] = [
        ("`list`, resources", 50, lambda n: measure([BINARY, "list", "--suite", suite(n)])),
        ("`init --openapi`, MB", 1, lambda n: measure([BINARY, "init", "--force", "--openapi", openapi(n)])),
        ("`demo --sign`, cases", 1000, lambda n: demo(n, "--sign", "key", "--out", str(n))),
        ("`report`, cases", 1000, lambda n: measure([BINARY, "report", f"{n}/report.json"])),
        ("`report` of two shards, cases", 1000, merge),
        ("`verify`, cases", 1000, verify),
        ("`run` loading the sandbox, transactions", 800, load),
    ]
    if shutil.which("chromium"):
        scaled.append(("Starting Chromium and opening the page, cases", 1000, open_page))
    table("Command and unit", "Size", "Small", "Ten times the size")
    for what, size, work in scaled:
        row(what, size, shown(work(size)), shown(work(size * 10)))
