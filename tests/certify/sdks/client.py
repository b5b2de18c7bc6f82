"""Pays with a real SDK and its own retries. With `naive`, a loop around the SDK tries again when they are spent."""

import os
import sys
from collections.abc import Callable

URL = os.environ["RETRYSAFE_BASE_URL"]
# The SDKs have only three attempts, so a busy machine must not use one up.
TIMEOUT_SECONDS = 10


def with_stripe() -> Callable[[], object]:
    import stripe

    stripe.enable_telemetry = False
    client = stripe.StripeClient(
        "sk_test_dummy",
        base_addresses={"api": URL},
        max_network_retries=2,
        http_client=stripe.RequestsClient(timeout=TIMEOUT_SECONDS),
    )
    return lambda: client.v1.payment_intents.create({"amount": 1200, "currency": "usd"})


def with_boto3() -> Callable[[], object]:
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CSM_ENABLED="false",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )
    import boto3
    from botocore.config import Config

    client = boto3.client(
        "dynamodb",
        endpoint_url=URL,
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        config=Config(read_timeout=TIMEOUT_SECONDS, retries={"mode": "standard"}),
    )
    # Another operation on the same path, which must not be taken for a create without a key.
    client.list_tables()
    put = {"Put": {"TableName": "payments", "Item": {"amount": {"N": "12"}}}}
    return lambda: client.transact_write_items(TransactItems=[put])


pay = {"stripe": with_stripe, "dynamodb": with_boto3}[sys.argv[1]]()
for _ in range(int(os.environ["RETRYSAFE_TRANSFERS"])):
    try:
        pay()
    except Exception:
        if "naive" not in sys.argv:
            raise
        pay()
