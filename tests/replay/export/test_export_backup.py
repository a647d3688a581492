# SPDX-License-Identifier: GPL-2.0-or-later
"""Backup(), and exports through the daemon's bus service on a private bus."""

import fcntl
import os
import re
import shutil
import sqlite3
import threading
from contextlib import closing

import dbus
import pytest

from support.bus_host import hosting
from support.bus_load import IPID, RawClient
from support.private_bus import private_bus
from support.service import assert_one_line_error, total
from support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def host(ipictl, full_db):
    shutil.copy(full_db, ipictl.folder / "db")
    with private_bus(ipictl), hosting(ipictl) as host:
        yield host


def borrow(host):
    """None while the bus still holds the descriptor before."""
    address = host.ipictl.environment["DBUS_SYSTEM_BUS_ADDRESS"]
    try:
        with closing(dbus.bus.BusConnection(address)) as bus:
            return os.fdopen(bus.call_blocking(*IPID, "Backup", "", (), timeout=60).take(), "rb")
    except dbus.DBusException as error:
        if error.get_dbus_name().endswith("LimitsExceeded"):
            return None
        raise


def test_the_daemon_and_its_file_give_the_same_export(host, ipictl):
    # Enough for a second page.
    host.repeat_a_hit(500)
    for line in ("export --format perfetto", "export --format folded --comm barrier"):
        live = ipictl.run(line)
        assert "barrier" in live.stdout
        assert live == ipictl.run(f"{line} --db db")
    # Only the daemon knows which remedies fit, and the values of settings. This cause has none.
    report = "export --format html --cause msr-read"
    live, stored = (ipictl.text(f"{report} {x}").partition("</header>")[2] for x in ("", "--db db"))
    assert "msr-reader" in live
    assert re.sub("class=remedy>.*", "", live) == re.sub("class=remedy>.*", "", stored)


def test_a_copy_is_read_only_nameless_and_follows_a_sync(host, ipictl):
    with borrow(host) as copy:
        assert host.marks() == 1
        assert fcntl.fcntl(copy, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        assert os.fstat(copy.fileno()).st_nlink == 0
        assert copy.read(15) == b"SQLite format 3"
        assert_one_line_error(ipictl.run("export --output second.db"), "still being made or read")
    eventually(lambda: ipictl.run("export --output second.db").status == 0, "the next copy")


def test_kept_descriptors_take_the_room_of_one_copy(host):
    copies = []
    for _ in range(4):
        copies.append(eventually(lambda: borrow(host), "a copy"))
        assert not any(os.fstat(copy.fileno()).st_size for copy in copies[:-1])
        fcntl.flock(copies[-1], fcntl.LOCK_UN)
    for copy in copies:
        copy.close()


def test_a_flood_of_calls_gets_one_copy_and_queries_go_on(host, ipictl, top):
    with borrow(host):
        client = RawClient(ipictl.folder / "bus")
        client.send(*["Backup"] * 200)
        assert ipictl.rows("top") == ipictl.rows(top)
        replies = bytearray()
        eventually(
            lambda: replies.extend(client.read()) or replies.count(b"LimitsExceeded") == 200,
            "the refusals",
        )
        assert host.marks() == 2


def test_a_copy_is_one_snapshot_of_a_file_that_is_being_written(host, ipictl):
    """Each commit changes the first and the last pages alike, and the copy takes several steps."""
    host.change(
        "CREATE TABLE early (n); INSERT INTO early VALUES (0);"
        "CREATE TABLE ballast AS SELECT zeroblob(8 << 20);"
        "CREATE TABLE late (n); INSERT INTO late VALUES (0);"
    )
    started, done = threading.Event(), threading.Event()

    def write():
        with closing(sqlite3.connect(ipictl.folder / "db")) as db:
            db.execute("PRAGMA synchronous = OFF")
            while not done.is_set():
                with db:
                    db.execute("UPDATE early SET n = n + 1")
                    db.execute("UPDATE late SET n = n + 1")
                started.set()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        assert started.wait(60)
        ipictl.text("export --output bus.db")
        ipictl.text("export --db db --output file.db")
    finally:
        done.set()
        writer.join()
    for name in ("bus.db", "file.db"):
        with closing(sqlite3.connect(ipictl.folder / name)) as copy:
            assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            ((early, late),) = copy.execute("SELECT * FROM early, late")
        assert early == late > 0
        assert total(ipictl.rows(f"top --db {name} --comm barrier --function ipi_mb")) == 50
