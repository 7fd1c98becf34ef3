"""Serve `/metrics`, `/healthz` and `/readyz` from threads, so that a scrape waits for no job."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from waitress.server import create_server

from evrouter.errors import ConfigError

# Whether all is well, and the text to answer with.
Probe = Callable[[], tuple[bool, str]]


def listen(address: tuple[str, int]) -> socket.socket:
    host, port = address
    try:
        return socket.create_server(
            address, family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ConfigError(
            f"cannot listen on {host}:{port} (EVROUTER_METRICS_ADDRESS): {why}"
        ) from None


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

    logging.getLogger("waitress").setLevel(logging.ERROR)
    server = create_server(
        application,
        sockets=[listen(address)],
        threads=2,
        connection_limit=1000,
        channel_timeout=10,
        cleanup_interval=10,
        max_request_body_size=1024,
        max_request_header_size=16 << 10,
        asyncore_use_poll=True,
        asyncore_loop_timeout=10,
    )
    threading.Thread(target=server.run, daemon=True).start()
