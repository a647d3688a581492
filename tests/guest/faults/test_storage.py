# SPDX-License-Identifier: GPL-2.0-or-later
"""The disk, the database and the clock fail under the running service."""

import json

import pytest

from support.service import DATABASE, assert_one_line_error, since, total
from support.waiting import eventually

DAMAGED_ID = "d9ad4020564c440b981971373a9f047d"
STATE = "/var/lib/ipid"
DISK = "/run/small-disk"
RULE = "[Rule storage]\nComm=on-*\nHits=5\n"


@pytest.fixture
def service(stopped_ipid, guest):
    """Stopped, with an empty folder on a small disk of its own."""
    guest.run(f"""
        mkdir -p {DISK} {STATE}
        mount -t tmpfs -o size=8m,mode=750,gid=$(getent group ipid | cut -d: -f3) small {DISK}
        mount --bind {DISK} {STATE}
    """)
    stopped_ipid.add_config(RULE)
    yield stopped_ipid
    stopped_ipid.systemctl("stop")
    guest.run(f"umount {STATE} {DISK}")


def now(service):
    return service.ask("top --limit 1")["until_usec"]


def count(service, options):
    """The hits, and whether all of the window was watched and stored."""
    answer = service.ask(f"top {options}")
    coverage = answer["coverage"]
    watched = coverage["observed_usec"] == answer["until_usec"] - answer["since_usec"]
    return total(answer["rows"]), watched and not coverage["lost_events"]


def fill(guest):
    assert guest.run(f"cat /dev/zero >{DISK}/filler", check=False).status != 0


def set_immutable(guest, value):
    guest.run(f"""python3 -c '
import fcntl, struct
GETFLAGS, SETFLAGS, IMMUTABLE = 0x80086601, 0x40086602, 0x10
for path in "{DATABASE}", "{DATABASE}-wal":
    file = open(path)
    (flags,) = struct.unpack("l", fcntl.ioctl(file, GETFLAGS, bytes(8)))
    fcntl.ioctl(file, SETFLAGS, struct.pack("l", flags & ~IMMUTABLE | IMMUTABLE * {value}))
'""")


def assert_alerts_go_on(service, kernel, cpu, name):
    kernel.send("msr", 7, cpu=cpu, name=name)
    eventually(lambda: service.alerts("IPID_RULE=storage", f"IPID_COMM={name}"), "the alert")


def set_aside(guest):
    lines = guest.run(f"journalctl -b -q -o json MESSAGE_ID={DAMAGED_ID}").stdout.splitlines()
    return [json.loads(line)["IPID_SET_ASIDE"] for line in lines]


def test_a_disk_that_fills(service, kernel, guest, cpu):
    service.systemctl("start")
    start = since(now(service))
    fill(guest)
    assert_alerts_go_on(service, kernel, cpu, "on-full")
    coverage = service.ask(f"top {start}")["coverage"]
    assert not coverage["complete"]
    assert "waiting in memory" in " ".join(coverage["notes"])

    kernel.send("msr", 4, cpu=cpu, name="on-full")
    assert total(service.call("Counters", "1 cause s msr-read")[0]) == 11
    guest.run(f"rm {DISK}/filler")
    assert count(service, f"{start} --comm on-full") == (11, True)


@pytest.mark.long
def test_a_first_start_on_a_full_disk(service, kernel, guest, cpu):
    fill(guest)
    service.systemctl("start")
    assert_alerts_go_on(service, kernel, cpu, "on-full-start")
    guest.run(f"rm {DISK}/filler")
    assert count(service, "--comm on-full-start") == (7, True)


@pytest.mark.long
def test_a_start_on_a_read_only_disk(service, kernel, guest, cpu):
    service.systemctl("start")
    kernel.send("msr", 2, cpu=cpu, name="on-read-only")
    service.systemctl("stop")
    guest.run(f"mount -o remount,ro {DISK}")
    service.systemctl("start")
    assert_alerts_go_on(service, kernel, cpu, "on-read-only")
    assert count(service, "--comm on-read-only") == (2, False)

    guest.run(f"mount -o remount,rw {DISK}")
    assert count(service, "--comm on-read-only")[0] == 9


@pytest.mark.long
def test_files_that_turn_read_only(stopped_ipid, kernel, guest, cpu):
    """The kernel refuses a remount while files are open for writing, but not this."""
    stopped_ipid.configure(RULE)
    start = since(now(stopped_ipid))
    set_immutable(guest, True)
    try:
        assert_alerts_go_on(stopped_ipid, kernel, cpu, "on-immutable")
        assert not stopped_ipid.ask(f"top {start}")["coverage"]["complete"]
    finally:
        set_immutable(guest, False)
    assert count(stopped_ipid, f"{start} --comm on-immutable") == (7, True)


@pytest.mark.long
def test_damage_at_the_start_and_while_running(service, kernel, guest, cpu):
    service.systemctl("start")
    start = since(now(service))
    kernel.send("msr", 3, cpu=cpu, name="damaged")
    service.systemctl("stop")
    guest.run(f"dd if=/dev/urandom of={DATABASE} bs=4096 count=1 conv=notrunc")
    checksum = guest.run(f"cksum <{DATABASE}").stdout
    service.systemctl("start")
    (aside,) = eventually(lambda: set_aside(guest), "the message")
    assert guest.run(f"cksum <{aside}").stdout == checksum
    kernel.send("msr", 4, cpu=cpu, name="damaged")
    assert count(service, f"{start} --comm damaged") == (4, False)

    guest.run(f"truncate -s 0 {DATABASE}-wal; truncate -s 8192 {DATABASE}")
    # A query meets the damage, and the commit for the next one acts on it.
    eventually(lambda: guest.run("ipictl top", check=False).status == 0, "an answer")
    eventually(lambda: len(set_aside(guest)) == 2, "the second message")
    later = since(now(service))
    kernel.send("msr", 5, cpu=cpu, name="damaged")
    assert count(service, f"{start} --comm damaged") == (5, False)
    assert count(service, f"{later} --comm damaged") == (5, True)
    assert service.property("NRestarts") == "0"
    assert service.ask("rules")["rows"]
    guest.run(f"test -s {set_aside(guest)[1]}")


@pytest.mark.long
def test_a_newer_format(service, kernel, guest):
    service.systemctl("start")
    service.systemctl("stop")
    guest.run(rf"printf '\0\0\0\143' | dd of={DATABASE} bs=1 seek=60 conv=notrunc")
    before = guest.run(f"cksum {STATE}/*").stdout
    result = guest.run("ipid --no-bus --duration 1s", check=False)
    assert_one_line_error(result, "format 99", "upgrade")
    assert guest.run(f"cksum {STATE}/*").stdout == before
    assert kernel.tracing() == []


@pytest.mark.long
def test_steps_of_the_clock(service, kernel, guest, cpu):
    def step(seconds):
        # Hits that ipid has not read yet would get the new time.
        now(service)
        guest.run(f"date -s @$(($(date +%s) + {seconds}))")
        return since(now(service))

    service.systemctl("start")
    start, two_years = since(now(service)), 2 * 365 * 86400
    kernel.send("msr", 1, cpu=cpu, name="stepped")
    ahead = step(two_years)
    try:
        kernel.send("msr", 2, cpu=cpu, name="stepped")
        assert count(service, f"{ahead} --comm stepped") == (2, True)
        assert count(service, f"{start} --comm stepped") == (3, False)
    finally:
        step(-two_years)
    behind = step(-7200)
    try:
        kernel.send("msr", 4, cpu=cpu, name="stepped")
        assert count(service, f"{behind} --comm stepped") == (4, True)
    finally:
        step(7203)
    kernel.send("msr", 8, cpu=cpu, name="stepped")
    assert count(service, f"{behind} --comm stepped") == (13, False)


@pytest.mark.long
def test_a_reboot_is_a_gap_in_one_history(ipid, kernel, guest, cpu):
    start = since(now(ipid))
    kernel.send("msr", 3, cpu=cpu, name="two-boots")
    guest.reboot()
    kernel.tune()
    ipid.systemctl("start")
    kernel.send("msr", 4, cpu=cpu, name="two-boots")
    assert count(ipid, "--since -1d --comm two-boots") == (7, False)
    assert "Nothing was watched" in " ".join(ipid.ask(f"top {start}")["coverage"]["notes"])
