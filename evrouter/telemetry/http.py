"""Serve `/metrics`, `/healthz` and `/readyz` from a thread, so that a scrape waits for no job."""

import socket
import threading
from collections.abc import Callable, Iterable
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app

from evrouter.errors import ConfigError

# Whether all is well, and the text to answer with.
Probe = Callable[[], tuple[bool, str]]

_MOST_CLIENTS = 32


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        """Scrapes are not worth a line."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def __init__(self, address: tuple[str, int]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, _Handler)

    def verify_request(self, request: object, client_address: object) -> bool:
        return threading.active_count() < _MOST_CLIENTS

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that hangs up or times out is not the daemon's problem."""


def serve(address: tuple[str, int], registry: CollectorRegistry, probes: dict[str, Probe]) -> None:
    metrics = make_wsgi_app(registry)

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return list(metrics(environ, start_response))
        status, text = "404 Not Found", "not found"
        if path in probes:
            good, text = probes[path]()
            status = "200 OK" if good else "503 Service Unavailable"
        start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode(errors="replace")]

    try:
        server = _Server(address)
    except OSError as error:
        raise ConfigError(
            f"cannot listen on {address[0]}:{address[1]} (EVROUTER_METRICS_ADDRESS): "
            f"{error.strerror}"
        ) from None
    server.set_app(application)
    # The interval is only how often it would check for a shutdown, and it ends with the process.
    threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
