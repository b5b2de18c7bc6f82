"""Just enough HTTP for the example: a JSON server, and a call to the provider."""

import http.client
import json
import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
Answer = tuple[int, Json]

PROVIDER_TIMEOUT_SECONDS = float(os.environ.get("PROVIDER_TIMEOUT_SECONDS", "2"))


@dataclass
class Request:
    method: str
    path: str
    key: str | None
    body: Json


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def serve(port: int, handle: Callable[[Request], Answer]) -> None:
    """Serves on loopback until the process ends. An exception becomes a 500."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            text = self.rfile.read(int(self.headers.get("Content-Length", "0")))
            try:
                key = self.headers.get("Idempotency-Key")
                status, body = handle(Request(self.command, self.path, key, json.loads(text or "{}")))
            except json.JSONDecodeError:
                status, body = 400, {"error": "the body is not JSON"}
            except Exception:
                traceback.print_exc(limit=-1)
                status, body = 500, {"error": "try again"}
            encoded = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(encoded)))
            self.end_headers()
            self.wfile.write(encoded)

        do_GET = do_POST = answer

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    Server(("127.0.0.1", port), Handler).serve_forever()


def serve_payments(create: Callable[[str, float], Answer]) -> None:
    """Serves `POST /payments` on the port in PORT. `create` gets the key and the amount."""

    def handle(request: Request) -> Answer:
        if (request.method, request.path) != ("POST", "/payments"):
            return 404, {"error": "no such route"}
        if not request.key or not isinstance(request.body.get("amount"), int | float):
            return 400, {"error": "an Idempotency-Key and an amount are needed"}
        return create(request.key, request.body["amount"])

    serve(int(os.environ.get("PORT", "8080")), handle)


class ProviderError(Exception):
    """The call failed. The provider may have paid all the same."""


def call_provider(method: str, path: str, body: Json, key: str | None = None) -> Json:
    url = urlsplit(os.environ["PAYOUTS_URL"])
    connection = http.client.HTTPConnection(url.netloc, timeout=PROVIDER_TIMEOUT_SECONDS)
    headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
    try:
        connection.request(method, url.path + path, json.dumps(body), headers)
        response = connection.getresponse()
        if response.status >= 300:
            raise ProviderError(f"the provider answered {response.status}")
        return dict(json.load(response))
    except (OSError, http.client.HTTPException) as error:
        raise ProviderError(str(error)) from error
    finally:
        connection.close()
