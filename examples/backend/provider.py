"""`python3 provider.py [PORT]`: a payout provider that pays once for each Idempotency-Key."""

import sys
import threading
import uuid

from web import Answer, Json, Request, serve

lock = threading.Lock()
payouts: dict[str, Json] = {}


def handle(request: Request) -> Answer:
    with lock:
        if request.method == "GET":
            reference = request.path.partition("?reference=")[2]
            return 200, {"payouts": [it for it in payouts.values() if reference in ("", it["reference"])]}
        payout = {"id": f"po_{len(payouts) + 1}", **request.body}
        return 200, payouts.setdefault(request.key or str(uuid.uuid4()), payout)


if __name__ == "__main__":
    serve(int(sys.argv[1]) if sys.argv[1:] else 9000, handle)
