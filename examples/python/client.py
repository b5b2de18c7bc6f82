"""A client of the Remittances API that is safe to retry. Standard library only.

Check it, or your copy of it, with:  retrysafe certify --resumes -- python3 client.py
"""

import contextlib
import http.client
import json
import os
import random
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = f"{os.environ['RETRYSAFE_BASE_URL']}/organizations/{os.environ['RETRYSAFE_TENANT']}"
HEADERS = {
    "x-api-key": os.environ["RETRYSAFE_API_KEY"],
    "x-agent-id": os.environ["RETRYSAFE_AGENT_ID"],
    "x-agent-api-key": os.environ["RETRYSAFE_AGENT_API_KEY"],
    "content-type": "application/json",
    "accept": "application/json",
}
# A retry is safe, so there is no need to wait long for an answer that may never come.
TIMEOUT_SECONDS = 5
# With the pause doubling from 0.2 s, a gateway gets about six seconds to recover.
ATTEMPTS = 6
# 409 means that an earlier attempt is still running.
RETRYABLE = {408, 409, 429, 500, 502, 503, 504}
# A level or an account that is not ready within this many one-second polls needs a person's attention.
POLLS = 20
# Stands in for your database. Without it nothing is stored, and a crash could lead to a second payment.
STATE_DIR = os.environ.get("RETRYSAFE_STATE_DIR")


class ApiError(Exception):
    """A request was refused, or its outcome is still unknown."""


class NotFoundError(ApiError):
    """The answer was 404."""


def call(method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
    """Send one request until it is answered. Every attempt has the same bytes, and so the same key."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(ROOT + path, data, HEADERS, method=method)
    pause = 0.0
    for attempt in range(ATTEMPTS):
        time.sleep(pause)
        pause = 0.2 * 2**attempt * random.uniform(0.8, 1.2)
        try:
            # Any 2xx is success: 201 or 202 if the record is new, 200 if an earlier attempt made it.
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                answer: dict[str, Any] = json.load(response)
                return answer
        except urllib.error.HTTPError as error:
            if error.code not in RETRYABLE:
                kind = NotFoundError if error.code == http.HTTPStatus.NOT_FOUND else ApiError
                raise kind(f"{method} {path}: {error.code} {error.read()!r}") from error
            asked = error.headers.get("retry-after", "")
            pause = max(pause, int(asked)) if asked.isdigit() else pause
        except (OSError, http.client.HTTPException) as error:
            print(f"{method} {path}: {error}", file=sys.stderr)
    raise ApiError(f"{method} {path}: outcome unknown; try later with the same externalId")


def remember(name: str, make: Callable[[], str]) -> str:
    """Return the value that is stored under this name. If there is none, make it and store it first."""
    if not STATE_DIR:
        return make()
    file = Path(STATE_DIR, name)
    if not file.exists():
        # Renamed when it is whole, so that a crash cannot leave half a key.
        draft = file.with_name(f"{name}.draft")
        with draft.open("w") as out:
            out.write(make())
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)
    return file.read_text()


def create(name: str, path: str, fields: dict[str, Any]) -> str:
    """Make the record that we know by this name, unless an earlier start did, and return its id.

    The key is made once, outside the retries, and is stored before it is sent. So whenever this
    program is killed or gives up, its next start sends the same key.
    """
    key = remember(f"{name}.key", lambda: str(uuid.uuid4()))
    return remember(f"{name}.id", lambda: str(call("POST", path, {"externalId": key, **fields})["id"]))


def wait_until(path: str, is_ready: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
    """Poll a record until it can be used, and return it. A read may trail a write, so 404 means "not yet"."""
    for _ in range(POLLS):
        with contextlib.suppress(NotFoundError):
            if is_ready(record := call("GET", path)):
                return record
        time.sleep(1)
    raise ApiError(f"{path} did not become ready")


def may_send(levels: dict[str, Any]) -> bool:
    """Tell whether a sender has a compliance level. The API has used two names for it."""
    current = levels.get("currentLevel") or levels.get("currentComplianceLevel") or {}
    return str(current.get("level", "LEVEL_0")) != "LEVEL_0"


def make_sender() -> str:
    """Create a sender, and wait until it may send."""
    address = {
        "countryCode": "US",
        "stateCode": "CA",
        "city": "LAKEWOOD",
        "line1": "4429 CANDLEWOOD ST",
        "zipcode": "90712",
    }
    sender = create(
        "sender",
        "/v2/senders",
        {
            "firstName": "Test",
            "lastName": "Sender",
            "email": f"sender.{uuid.uuid4().hex[:12]}@example.com",
            "phoneNumber": f"+1{random.randint(201, 989)}55501{random.randint(10, 99)}",
            "birthDate": "1990-01-15",
            "gender": "Other",
            "occupation": "Engineer",
            "address": address,
        },
    )
    wait_until(f"/participants/{sender}/complianceLevels", may_send)
    return sender


def make_funding_account(sender: str) -> str:
    """Create a bank account to pay from, and wait until it is verified."""
    method = {
        "type": "ACH",
        "countryCode": "US",
        "bankCode": "US_ACH",
        "routingNumber": "011000015",
        "accountNumber": "5550001234",
        "accountType": "CHECKING",
    }
    path = f"/payout/participants/{sender}/fundingAccounts"
    account = create("funding-account", path, {"asset": "USD", "paymentMethod": method})
    wait_until(f"/payout/fundingAccounts/{account}", lambda it: it["status"].lower() == "verified")
    return account


def make_beneficiary() -> tuple[str, str]:
    """Create a beneficiary in Brazil and a bank account to pay to, and return both ids."""
    beneficiary = create(
        "beneficiary",
        "/v2/beneficiaries",
        {
            "firstName": "Test",
            "lastName": "Beneficiary",
            "phoneNumber": f"+55119{random.randint(10_000_000, 99_999_999)}",
            "address": {
                "countryCode": "BR",
                "stateCode": "SP",
                "city": "Sao Paulo",
                "line1": "Avenida Paulista 1000",
                "zipcode": "01310100",
            },
            "documents": [{"type": "cpf", "document": "11144477735", "countryCode": "BR"}],
        },
    )
    method = {
        "type": "BANK_DEPOSIT",
        "countryCode": "BR",
        "bankCode": "001",
        "routingNumber": "0001",
        "accountNumber": "778899",
        "accountType": "CHECKING",
    }
    path = f"/payout/participants/{beneficiary}/recipientAccounts/gateway"
    return beneficiary, create("recipient-account", path, {"asset": "BRL", "payoutMethod": method})


def transfer(name: str, parties: dict[str, str], amount: float) -> None:
    """Pay once, on a quote and a key that serve this transfer alone, and read what became of it."""
    answer = call("POST", "/payout/quotes", {"fromCurrency": "USD", "toCurrency": "BRL", "amount": amount})
    quote = answer.get("quotes", [answer])[0]
    device = {
        "fingerprint": os.environ.get("RETRYSAFE_FINGERPRINT", "example"),
        "visitor": os.environ.get("RETRYSAFE_VISITOR", "example"),
    }
    fields = {**parties, "quoteId": quote["id"], "additionalData": device, "deviceData": device}
    transaction = create(name, "/fx/transactions", fields)
    # Accepted is not paid. In production, keep reading until the status is final.
    print(transaction, wait_until(f"/fx/transactions/{transaction}", bool).get("payoutStatus"))


def main() -> None:
    """Set up both parties, and make the transfers."""
    sender = os.environ.get("RETRYSAFE_SENDER_ID") or make_sender()
    funding_account = os.environ.get("RETRYSAFE_FUNDING_ACCOUNT_ID") or make_funding_account(sender)
    beneficiary, recipient_account = make_beneficiary()
    parties = {
        "senderId": sender,
        "fundingAccountId": funding_account,
        "recipientId": beneficiary,
        "recipientAccountId": recipient_account,
    }
    for number in range(int(os.environ["RETRYSAFE_TRANSFERS"])):
        transfer(f"transfer-{number}", parties, float(os.environ.get("RETRYSAFE_AMOUNT", "1")))


if __name__ == "__main__":
    try:
        main()
    except ApiError as failure:
        sys.exit(str(failure))
