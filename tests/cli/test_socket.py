"""The limits of the control socket, and the folders that it may lie in."""

import contextlib
import json
import os
import socket

import pytest

from evrouter.admin import protocol
from evrouter.state.folder import StateFolder, StateFolderError
from tests.support.commands import report, state_folder
from tests.support.routing import ROUTES, copy_of, job


def connect(pool):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    connection.connect(str(state_folder(pool) / protocol.SOCKET))
    return connection


def answer(connection):
    with connection.makefile("rb") as lines:
        return json.loads(lines.readline())


def test_bad_and_idle_clients_get_an_error_and_routing_goes_on(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    for request, complaint in {
        b"hello": "not one that evrouter knows",
        b"\xff\xfe": "not one that evrouter knows",
        b'{"command": "reboot"}': "not one that evrouter knows",
        b'{"command": "jobs", "route": 7}': "not one that evrouter knows",
        b'{"command": "status", "route": "%b"}' % (b"x" * 5000): "4096 bytes",
        b'{"command": "explain"}': "CLUSTER.PROC",
        b'{"command": "status", "version": 99}': "another release",
    }.items():
        with connect(pool) as connection:
            connection.sendall(request + b"\n")
            assert complaint in answer(connection)["error"]

    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect(pool)) for _ in range(protocol.CONNECTIONS_PER_USER)]
        assert "too many" in answer(stack.enter_context(connect(pool)))["error"]
        assert copy_of(pool, pool.submit(job())[0])
        assert all("took too long" in answer(connection)["error"] for connection in idle)
    assert report(router, "status")["pairs"] == 1


def test_a_folder_that_others_control_or_use_is_refused(tmp_path):
    trusted = {os.geteuid()}
    StateFolder(tmp_path, trusted, create=False).lock()
    with pytest.raises(StateFolderError, match="another router"):
        StateFolder(tmp_path, trusted, create=False).lock()
    with pytest.raises(StateFolderError, match="must belong"):
        StateFolder(tmp_path, set(), create=False)
    tmp_path.chmod(0o777)
    with pytest.raises(StateFolderError, match="world-writable"):
        StateFolder(tmp_path, trusted, create=False)


@pytest.mark.two_accounts
def test_only_our_own_links_are_followed(tmp_path):
    (tmp_path / "target").mkdir()
    (tmp_path / "link").symlink_to("target")
    StateFolder(tmp_path / "link/ours", {0}, create=True)
    os.lchown(tmp_path / "link", 1, 1)
    with pytest.raises(StateFolderError, match="symbolic link"):
        StateFolder(tmp_path / "link/theirs", {0}, create=True)
    assert [each.name for each in (tmp_path / "target").iterdir()] == ["ours"]
