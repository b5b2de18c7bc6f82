"""Signs one request for `retrysafe run --signer`, with an HMAC-SHA256 of its body.

Reads the request as JSON from standard input, and prints the header to add. The secret comes from WEBHOOK_SECRET.
"""

import hashlib
import hmac
import json
import os
import sys


def signature_headers(secret: bytes, body: bytes) -> dict[str, str]:
    """Change this to the scheme that your server checks."""
    return {"X-Signature": hmac.new(secret, body, hashlib.sha256).hexdigest()}


def main() -> None:
    secret = os.environ.get("WEBHOOK_SECRET")
    if not secret:
        sys.exit("set WEBHOOK_SECRET to the secret that the server checks")
    request = json.load(sys.stdin.buffer)
    json.dump({"headers": signature_headers(secret.encode(), request["body"].encode())}, sys.stdout)


if __name__ == "__main__":
    main()
