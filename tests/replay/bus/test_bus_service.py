# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon's bus service, on a private bus and a replayed database, under unruly clients."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from support.bus_host import COUNT, Host, hosting
from support.bus_load import DRIVER, IPID, RawClient
from support.private_bus import private_bus
from support.service import assert_one_line_error
from support.waiting import eventually

pytestmark = pytest.mark.slow

dbus = pytest.importorskip("dbus")

MIB = 1 << 20


class CalledHost(Host):
    def raw_client(self):
        return RawClient(self.ipictl.folder / "bus")

    def call(self, target, method, signature, *arguments):
        address = self.ipictl.environment["DBUS_SYSTEM_BUS_ADDRESS"]
        with closing(dbus.bus.BusConnection(address)) as bus:
            return bus.call_blocking(*target, method, signature, arguments, timeout=60)

    def unread(self, client):
        stats = (*DRIVER[:2], "org.freedesktop.DBus.Debug.Stats")
        return self.call(stats, "GetConnectionStats", "s", client.name)["OutgoingBytes"]

    def refusal(self, method, query):
        with pytest.raises(dbus.DBusException) as error:
            self.call(IPID, method, "a{sv}", query)
        assert error.value.get_dbus_name().endswith("LimitsExceeded"), error.value
        return error.value.get_dbus_message()


def serving(ipictl, full_db):
    shutil.copy(full_db, ipictl.folder / "db")
    return hosting(ipictl, CalledHost)


@pytest.fixture
def host(ipictl, full_db):
    with private_bus(ipictl), serving(ipictl, full_db) as host:
        yield host


def test_the_name_is_taken_when_a_bus_comes_and_when_it_comes_again(ipictl, full_db, top):
    with serving(ipictl, full_db) as host:
        for _ in range(2):
            with private_bus(ipictl):
                eventually(lambda: ipictl.run("status").status == 0, "the name")
                assert ipictl.rows("top") == ipictl.rows(top)
                # The bus goes while these are open.
                host.raw_client().send(*["Events"] * 16)


def test_a_flood_is_refused_and_another_client_is_answered(host, ipictl, top):
    clients = [host.raw_client() for _ in range(8)]
    replies = bytearray()

    def flood():
        for client in clients:
            client.send(*["Why"] * 40)
        assert ipictl.rows("top") == ipictl.rows(top)
        replies.extend(b"".join(client.read() for client in clients))
        return b"16 for a connection" in replies and b"64 for a user" in replies

    eventually(flood, "both refusals", seconds=60)


def test_marks_are_rationed(host):
    start = time.monotonic()
    for _ in range(25):
        host.call(IPID, "Mark", "")
    # A burst of 20, and then ten a second. A slow machine only widens the gap.
    assert host.marks() == 25 <= 21 + 10 * (time.monotonic() - start)


def test_later_pages_need_no_mark(host, ipictl):
    host.repeat_a_hit(3000)
    assert len(ipictl.rows("events")) > 3000
    assert host.marks() == 1


def test_a_client_that_never_reads_is_given_no_more(host, ipictl):
    host.repeat_a_hit(3000)
    client = host.raw_client()

    def ask():
        client.send("Events", "Events", "Events")
        assert ipictl.json("status")["version"]
        return host.unread(client)

    eventually(lambda: ask() > 4 * MIB, "a backlog", seconds=60)
    assert max(ask() for _ in range(5)) < 7 * MIB
    eventually(lambda: b"still unread" in client.read(), "the refusal")
    eventually(lambda: client.send("Status") or b"dialect" in client.read(), "an answer again")


@pytest.mark.long
def test_more_connections_give_a_user_no_more_room(host, ipictl):
    host.repeat_a_hit(3000)
    clients = [host.raw_client() for _ in range(12)]

    def ask():
        for client in clients:
            client.send("Events")
        return ipictl.run("status").status != 0

    eventually(ask, "the refusal", seconds=120)
    assert_one_line_error(ipictl.run("status"), "16 MiB for a user")
    assert sum(map(host.unread, clients)) < 20 * MIB
    for client in clients:
        client.socket.close()
    eventually(lambda: ipictl.run("status").status == 0, "an answer again")


def test_a_large_request_is_refused(host):
    for query in ({"comm": "x" * 65536}, {"comm": [""] * 5000}, {"x" * 65536: 1}):
        assert "64 KiB" in host.refusal("Top", query)
    assert host.marks() == 0


def test_too_many_stacks_to_sort_are_refused(host):
    host.repeat_a_hit(16385, stack="i")
    assert "16384 stacks" in host.refusal("Events", {"sort": "cpu"})


@pytest.mark.long
def test_too_many_hits_to_sort_are_refused(host):
    host.repeat_a_hit(100001)
    assert "100000 hits" in host.refusal("Events", {"sort": "cpu"})


@pytest.mark.long
def test_too_many_groups_are_refused(host):
    host.repeat_a_bucket(200001, cpu="i")
    assert "200000" in host.refusal("Top", {})


def replace_senders(host, count, text):
    """Makes up senders for the copies of a row. Each field has a name of its own, from `text`."""
    with closing(sqlite3.connect(host.ipictl.folder / "db")) as db:
        columns = [row[1] for row in db.execute("PRAGMA table_info(senders)")]
    ids = {column: f"-100 * id - {place}" for place, column in enumerate(columns) if column != "id"}
    fields = ", ".join(f"{each} AS {column}" for column, each in ids.items())
    host.change(f"""
        CREATE TABLE many (id INTEGER PRIMARY KEY);
        {COUNT.format(count)} INSERT INTO many SELECT i FROM n UNION SELECT id FROM senders;
        DROP TABLE senders;
        CREATE VIEW senders AS SELECT id, {fields} FROM many;
        CREATE TABLE texts (id INTEGER PRIMARY KEY, text);
        INSERT INTO texts SELECT * FROM names
            {"".join(f" UNION ALL SELECT {each}, NULL FROM many" for each in ids.values())};
        DROP TABLE names;
        CREATE VIEW names AS SELECT id, ifnull(text, 'made' || {text}) AS text FROM texts""")


def test_too_many_causes_are_refused(host):
    host.repeat_a_bucket(4097, sender="i")
    replace_senders(host, 4097, "id")
    assert "4096 causes" in host.refusal("Why", {})


@pytest.mark.long
def test_too_many_names_are_refused(host):
    host.repeat_a_hit(30000, sender="i")
    replace_senders(host, 30000, "id")
    assert "262144 names" in host.refusal("Events", {"limit": 1})


@pytest.mark.long
def test_a_query_that_never_ends_is_cut_short(host, ipictl):
    replace_senders(host, 1, f"({COUNT.format(-1)} SELECT max(i) FROM n)")
    assert "more than 20 s" in host.refusal("Top", {})
    assert ipictl.json("status")["version"]
