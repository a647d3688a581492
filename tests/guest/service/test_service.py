# SPDX-License-Identifier: GPL-2.0-or-later
"""Starting, restarting and stopping under systemd."""

import pytest

from support.kernel import INSTANCES, PINS
from support.service import DATABASE, pick
from support.waiting import eventually


@pytest.mark.first
@pytest.mark.sources("bpf", "tracefs")
@pytest.mark.machines("6.12", "patched")
def test_starts_while_a_realtime_task_holds_a_cpu(just_booted, kernel, guest, cpu):
    kernel.spin(cpu, "holder")
    try:
        guest.run("systemctl enable --now ipid", timeout=40)
    finally:
        guest.run("systemctl disable ipid")
    assert just_booted.property("ActiveState") == "active"

    # The holder has not switched since before ipid started.
    kernel.send("msr", 5, cpu=cpu, name="after-start")
    assert pick(just_booted.top("--comm after-start --by victim"), "victim", "hits") == [
        ("holder", 5)
    ]


def test_counts_and_the_instance_survive_a_restart(ipid, kernel, guest, cpu):
    identity = f"stat -c '%i %z' {PINS}/memory || stat -c '%i %z' {INSTANCES}/ipid"
    instance, daemon = guest.run(identity).stdout, ipid.property("MainPID")
    kernel.send("msr", 21, cpu=cpu, name="restarted")
    ipid.systemctl("restart")
    kernel.send("msr", 4, cpu=cpu, name="restarted")

    assert ipid.property("MainPID") != daemon
    assert guest.run(identity).stdout == instance
    assert pick(ipid.top("--comm restarted"), "cpu", "hits") == [(cpu, 25)]


def test_a_stop_removes_the_instance_and_keeps_the_counts(ipid, kernel, cpu):
    assert kernel.tracing() in (["bpf"], ["ipid", "ipid-noise"])
    pid = kernel.send("msr", 33, cpu=cpu, name="stopped")
    ipid.systemctl("stop")

    assert ipid.property("Result") == "success"
    assert kernel.tracing() == []
    rows = ipid.top(f"--db {DATABASE} --isolated --comm stopped")
    assert pick(rows, "cpu", "hits", "pid") == [(cpu, 33, pid)]


@pytest.mark.long
def test_starts_at_boot_before_the_bus(ipid, kernel, guest, cpu):
    kernel.send("msr", 3, cpu=cpu, name="rebooted")
    ipid.systemctl("enable")
    guest.reboot()
    kernel.tune()
    ipid.systemctl("disable")

    assert ipid.property("NRestarts") == "0"
    bus_start = guest.run("systemctl show --value -p ExecMainStartTimestampMonotonic dbus").stdout
    assert 0 < int(ipid.property("ActiveEnterTimestampMonotonic")) < int(bus_start)
    eventually(lambda: guest.run("ipictl status", check=False).status == 0, "the bus name")
    kernel.send("msr", 4, cpu=cpu, name="rebooted")
    assert pick(ipid.top("--comm rebooted"), "cpu", "hits") == [(cpu, 7)]
