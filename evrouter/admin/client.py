"""Ask the running daemon. Nothing here loads the bindings, so that commands start quickly."""

import json
import os
import socket
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from evrouter.admin import protocol
from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.config.state_dir import state_dir, state_link
from evrouter.config.table import ConfigTable


class Client:
    def __init__(self, config: ConfigTable) -> None:
        self._name = config.get("JOB_ROUTER_NAME")
        self._folders = (state_link(config), state_dir(config))

    def ask(self, request: Request) -> Report:
        """The result, with a key `rows` if the daemon sent any. Raises CommandError."""
        question = json.dumps(asdict(request)).encode() + b"\n"
        if len(question) > protocol.MAX_REQUEST_BYTES:
            raise CommandError(ExitCode.USAGE, "the arguments are too long")
        try:
            with self._connect() as connection, connection.makefile("rb") as lines:
                try:
                    connection.sendall(question)
                except BrokenPipeError:
                    return _read_answer(lines)  # it has refused us, and said why
                return _read_answer(lines)
        except (OSError, ValueError) as error:
            raise CommandError(ExitCode.UNAVAILABLE, f"evrouter did not answer: {error}") from None

    def _connect(self) -> socket.socket:
        for folder in self._folders:
            try:
                return _connect_in(folder)
            except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
                continue
            except PermissionError:
                message = f"this account may not open {folder.resolve() / protocol.SOCKET}"
                raise CommandError(ExitCode.DENIED, message) from None
        folder = next(filter(os.path.exists, self._folders), self._folders[-1]).resolve()
        raise CommandError(
            ExitCode.UNAVAILABLE,
            f"the router {self._name} is not running: nothing listens on "
            f"{folder / protocol.SOCKET}. CONDOR_CONFIG and --local-name must be the daemon's",
        )


def _connect_in(folder: Path) -> socket.socket:
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(protocol.SECONDS_TO_ANSWER + protocol.SECONDS_TO_ASK)
    try:
        # The folder's own path may be longer than the 108 bytes of a socket address.
        connection.connect(f"/proc/self/fd/{descriptor}/{protocol.SOCKET}")
    except OSError:
        connection.close()
        raise
    finally:
        os.close(descriptor)
    return connection


def _read_answer(lines: Iterable[bytes]) -> Report:
    rows: list[Report] = []
    for line in lines:
        message = json.loads(line)
        if "error" in message:
            raise CommandError(ExitCode(message["exit_code"]), message["error"])
        if "result" in message:
            result: Report = message["result"]
            return result | {"rows": rows} if rows else result
        rows += message["rows"]
    raise ConnectionError("it closed the connection")
