"""Ask the running daemon. Nothing here loads the bindings, so that commands start quickly."""

import contextlib
import json
import os
import socket
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from evrouter.admin import protocol
from evrouter.admin.protocol import CommandError, ExitCode, Report, Request
from evrouter.config.load import load_config
from evrouter.config.state_dir import found_state_dir, signpost


class NotRunningError(CommandError):
    """There is no daemon to ask."""


class Client:
    def __init__(self, local_name: str | None) -> None:
        self._local_name = local_name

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
        folder = self._signposted_folder()
        if connection := folder and _try_to_connect(folder):
            return connection
        config = load_config(self._local_name)
        if connection := _try_to_connect(folder := found_state_dir(config)):
            return connection
        raise NotRunningError(
            ExitCode.UNAVAILABLE,
            f"the router {config.get('JOB_ROUTER_NAME')} is not running: nothing listens on "
            f"{folder / protocol.SOCKET}. CONDOR_CONFIG and --local-name must be the daemon's",
        )

    def _signposted_folder(self) -> Path | None:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(1)
            connection.connect(signpost(self._local_name))
            # Anyone can take an abstract address.
            if protocol.peer_uid(connection) in (0, os.geteuid()):
                return Path(os.fsdecode(connection.recv(4096)))
        return None


def _try_to_connect(folder: Path) -> socket.socket | None:
    try:
        return _connect_in(folder)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        return None
    except PermissionError:
        message = f"this account may not open {folder / protocol.SOCKET}"
        raise CommandError(ExitCode.DENIED, message) from None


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
