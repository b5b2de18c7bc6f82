"""The share of runs of the `race` case that catch a check-then-insert window."""

from itertools import product

from rig import BINARY, last_report, measure, node_server, row, table

RUNS = 100
SHAPES = ((3, 2), (4, 2), (3, 3), (6, 4))


def main() -> None:
    table("Window", "Protocol", "Jitter", *(f"{width} x {rounds}" for width, rounds in SHAPES))
    for window, http1, jitter in product((0.1, 1, 10), (True, False), (False, True)):
        shares = []
        with node_server(window, tls=True, jitter=jitter) as env:
            for width, rounds in SHAPES:
                shape = f"--race-width {width} --race-rounds {rounds} --repeat {RUNS} --concurrency 4"
                case = "--ca-cert cert.pem --exact remittances::sender::race" + " --http1" * http1
                measure([BINARY, "run", *shape.split(), *case.split()], env, exits=(0, 1), runs=1)
                shares.append(f"{100 * last_report()['cases'][0]['failed_runs'] // RUNS}%")
        row(f"{window} ms", "HTTP/1.1" if http1 else "HTTP/2", "10 ms" if jitter else "none", *shares)
