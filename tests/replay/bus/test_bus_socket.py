# SPDX-License-Identifier: GPL-2.0-or-later
"""The same service on a socket of its own, as in a container."""

import shutil
import socket
import stat
from contextlib import ExitStack

import pytest

from support.bus_host import hosting
from support.bus_load import RawClient
from support.service import assert_one_line_error
from support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def path(ipictl, full_db):
    """A bus address has to escape such a name."""
    path = ipictl.folder / "a,b=c"
    ipictl.environment["IPID_SOCKET"] = str(path)
    shutil.copy(full_db, ipictl.folder / "db")
    return path


def test_it_answers_in_place_of_the_socket_of_a_killed_daemon(ipictl, path, top):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    assert_one_line_error(ipictl.run("top"), "IPID_SOCKET", str(path), "refused")

    with hosting(ipictl):
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        assert ipictl.rows("top") == ipictl.rows(top)
        ipictl.text("export --output copy.db")
        assert ipictl.rows("top --db copy.db") == ipictl.rows(top)
        # The daemon ends while these are open.
        client = RawClient(path, is_bus=False)
        client.send(*["Events"] * 16)
    assert not path.exists()


def test_clients_past_the_limit_are_refused_until_one_leaves(ipictl, path):
    with hosting(ipictl), ExitStack() as stack:
        clients = [stack.enter_context(RawClient(path, is_bus=False).socket) for _ in range(64)]
        assert_one_line_error(ipictl.run("top"), "cannot reach ipid")
        clients[0].close()
        eventually(lambda: ipictl.run("top").status == 0, "room for a client")


def test_a_client_that_never_reads_is_dropped(ipictl, path, top):
    with hosting(ipictl):
        client = RawClient(path, is_bus=False)
        client.socket.settimeout(60)
        with pytest.raises(ConnectionError):
            client.send(*["Events"] * 200_000)
        assert ipictl.rows("top") == ipictl.rows(top)
