# SPDX-License-Identifier: GPL-2.0-or-later
"""Alerts reach the journal and the bus, and stay few."""

import json
from pathlib import Path

import pytest

from support.foreground import foreground
from support.service import total
from support.waiting import eventually

ALERTS_PER_COOLDOWN = 10


@pytest.fixture
def fresh_ipid(ipid):
    """A restart forgets the cooldowns that other tests started."""
    ipid.systemctl("restart")
    return ipid


def test_an_ipi_to_a_busy_isolated_cpu_is_in_the_journal(fresh_ipid, kernel, cpu):
    kernel.spin(cpu)
    pid = kernel.send("msr", 1, cpu=cpu, name="journaled")

    (alert,) = eventually(lambda: fresh_ipid.alerts("IPID_COMM=journaled"), "the alert")
    expected = {
        "IPID_RULE": "isolated-ipi",
        "IPID_CPU": str(cpu),
        "IPID_HITS": "1",
        "IPID_FUNCTION": "__rdmsr_safe_on_cpu",
        "IPID_PID": str(pid),
    }
    assert {key: alert.get(key) for key in expected} == expected
    for fact in ("journaled", "__rdmsr_safe_on_cpu", f"CPU {cpu}"):
        assert fact in alert["MESSAGE"]


def test_a_bus_client_gets_the_signal(fresh_ipid, kernel, guest, scratch, cpu):
    guest.put(Path(__file__).with_name("listener.py"), f"{scratch}/listener.py")
    with foreground(guest, scratch, "python3 listener.py signalled >heard") as listener:
        eventually(lambda: guest.run(f"cat {scratch}/heard").stdout, "the subscription")
        kernel.spin(cpu)
        kernel.send("msr", 1, cpu=cpu, name="signalled")
        assert listener.wait(20) == (0, "")

    alert = json.loads(guest.run(f"tail -1 {scratch}/heard").stdout)
    assert (alert["rule"], alert["cpu"], alert["hits"]) == ("isolated-ipi", cpu, 1)
    assert alert["function"] == "__rdmsr_safe_on_cpu"


def test_a_storm_gives_a_few_alerts(fresh_ipid, kernel, guest, cpu):
    kernel.spin(cpu)
    guest.run(f"""
        for sender in $(seq 25); do
            ipid-workload msr --count 200 --cpu {cpu} --name storm-$sender
        done
    """)
    assert total(fresh_ipid.top("--comm 'storm-*'")) == 25 * 200

    this_run = f"_PID={fresh_ipid.property('MainPID')}"
    alerts = eventually(lambda: fresh_ipid.alerts(this_run, f"IPID_CPU={cpu}"), "an alert")
    assert len(alerts) <= ALERTS_PER_COOLDOWN


def test_a_hits_rule_fires_once_at_its_threshold(ipid, kernel, cpu):
    ipid.configure("[Rule msr]\nFunction=__rdmsr*\nComm=counted\nHits=20\nWindow=1min\n")

    kernel.send("msr", 19, cpu=cpu, name="counted")
    kernel.send("msr", 5, cpu=cpu, name="not-counted")
    assert total(ipid.top("--comm counted")) == 19
    assert ipid.alerts("IPID_RULE=msr") == []

    kernel.send("msr", 1, cpu=cpu, name="counted")
    (alert,) = eventually(lambda: ipid.alerts("IPID_RULE=msr"), "the rule's alert")
    assert (alert["IPID_CPU"], alert["IPID_HITS"]) == (str(cpu), "20")

    kernel.send("msr", 40, cpu=cpu, name="counted")
    assert total(ipid.top("--comm counted")) == 60
    assert len(ipid.alerts("IPID_RULE=msr")) == 1
