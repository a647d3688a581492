# SPDX-License-Identifier: GPL-2.0-or-later
"""Neither a client that misbehaves nor a bus that goes away costs a hit."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import bus_load
from support.foreground import foreground
from support.service import pick
from support.waiting import eventually
from vm.machines import BUS_MACHINES

pytestmark = pytest.mark.long

IN_GROUP = "setpriv --reuid nobody --regid ipid --clear-groups"
STATS = "org.freedesktop.DBus /org/freedesktop/DBus org.freedesktop.DBus.Debug.Stats"
MIB = 1 << 20


@contextmanager
def load(guest, scratch, arguments):
    """Yields a function that gives the words that the client has printed."""

    def words():
        return guest.run(f"cat {scratch}/output").stdout.split()

    guest.put(Path(bus_load.__file__), f"{scratch}/load.py")
    with foreground(guest, scratch, f"{IN_GROUP} python3 load.py {arguments} >output"):
        eventually(words, "the connections", seconds=60)
        yield words


def assert_counted(ipid, window, name, cpu, hits):
    answer = ipid.ask(f"top {window} --cpu {cpu} --comm {name} --kind call --by cpu")
    assert pick(answer["rows"], "cpu", "hits") == [(cpu, hits)]
    assert answer["coverage"]["complete"], answer["coverage"]


@pytest.mark.machines(*BUS_MACHINES)
def test_a_flood_of_queries_starves_no_one(ipid, kernel, guest, cpu, scratch):
    window = ipid.from_now()
    with load(guest, scratch, "flood 6 " + "Why Top Mark Cpus " * 6) as words:
        eventually(lambda: "refused" in words(), "a full queue", seconds=60)
        for sent in (500, 1000):
            kernel.send("msr", 500, cpu=cpu, name="flooded")
            assert_counted(ipid, window, "flooded", cpu, sent)
        assert guest.run(f"{IN_GROUP} ipictl status").stdout
    assert_counted(ipid, window, "flooded", cpu, 1000)


@pytest.mark.machines("6.12")
def test_a_client_that_asks_for_everything_and_never_reads(ipid, kernel, guest, cpu, scratch):
    def unread(name):
        stats = guest.run(f"busctl --json=short call {STATS} GetConnectionStats s {name}").stdout
        return json.loads(stats)["data"][0]["OutgoingBytes"]["data"]

    window = ipid.from_now()
    for sender in range(4):
        kernel.send("msr", 200, cpu=cpu, name=f"stalled{sender}")
    with load(guest, scratch, "stall 1 Events") as words:
        (name,) = words()
        eventually(lambda: unread(name) > 4 * MIB, "a backlog", seconds=120)
        for sent in (900, 1000, 1100):
            kernel.send("msr", 100, cpu=cpu, name="stalled")
            assert_counted(ipid, window, "'stalled*'", cpu, sent)
        assert unread(name) < 7 * MIB


@pytest.fixture
def small_quota(stopped_ipid, guest):
    """A user's default quota would take long to fill."""
    path = "/etc/dbus-1/system.d/quota.conf"
    guest.write(path, '<busconfig><limit name="max_outgoing_bytes">100000</limit></busconfig>')
    guest.run("systemctl restart dbus")
    yield
    guest.run(f"rm {path}; systemctl stop ipid; systemctl restart dbus")


@pytest.mark.machines("6.12-broker")
def test_dbus_broker_drops_a_client_that_never_reads(
    small_quota, ipid, kernel, guest, cpu, scratch
):
    window, daemon = ipid.from_now(), ipid.property("MainPID")
    for sender in range(4):
        kernel.send("msr", 200, cpu=cpu, name=f"dropped{sender}")
    with load(guest, scratch, "stall 1 Events") as words:
        (name,) = words()
        # Its name stays until it has read what is queued for it.
        said = f"journalctl -b -q -t dbus-broker -g 'Peer {name} is being disconnected'"
        eventually(lambda: guest.run(said, check=False).stdout, "its end", 90)
    assert_counted(ipid, window, "'dropped*'", cpu, 800)
    assert not guest.run(f"journalctl -b -q _PID={daemon} -g 'bus is gone'", check=False).stdout


@contextmanager
def no_bus(guest):
    guest.run("systemctl stop dbus.socket dbus.service")
    try:
        yield
    finally:
        guest.run("systemctl start dbus.socket dbus.service")


@pytest.mark.machines(*BUS_MACHINES)
@pytest.mark.parametrize("when", ["later", "at-start"])
def test_without_a_bus_hits_are_counted_and_alerts_logged(ipid, kernel, guest, cpu, when):
    name = f"nobus-{when}"
    ipid.configure(f"[Rule busless]\nComm={name}\nHits=7\n")
    window = ipid.from_now()
    with no_bus(guest):
        if when == "at-start":
            ipid.systemctl("restart")
        daemon = ipid.property("MainPID")
        kernel.send("msr", 7, cpu=cpu, name=name)
        eventually(lambda: ipid.alerts("IPID_RULE=busless", f"IPID_COMM={name}"), "the alert")
        assert "system bus" in guest.run("ipictl status", check=False).stderr

    eventually(lambda: guest.run("ipictl status", check=False).status == 0, "the bus name")
    kernel.send("msr", 5, cpu=cpu, name=name)
    assert ipid.property("MainPID") == daemon
    assert_counted(ipid, window, name, cpu, 12)
    assert pick(ipid.ask(f"alerts --comm {name}")["rows"], "rule").count(("busless",)) == 1
