# SPDX-License-Identifier: GPL-2.0-or-later
"""Each condition is silent below its threshold and fires at it, and alerts stay few."""

import json
import time
from contextlib import contextmanager

import pytest

from support.foreground import foreground
from support.rules import (
    ALERTS_PER_COOLDOWN,
    bus_rules,
    guest_usec,
    journal_alerts,
    stored_alerts,
)
from support.service import pick, total
from support.waiting import eventually
from vm import paths

SECOND = 10**6


@contextmanager
def listening(guest, scratch, sender):
    """Yields a function that gives the signals about that sender so far."""

    def lines():
        return guest.run(f"cat {scratch}/heard").stdout.splitlines()

    guest.put(paths.TOP / "tests/support/listener.py", f"{scratch}/listener.py")
    with foreground(guest, scratch, f"python3 listener.py {sender} >heard"):
        eventually(lines, "the subscription")
        yield lambda: [json.loads(line) for line in lines()[1:]]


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
        "IPID_VICTIM": "spinner",
    }
    assert {key: alert.get(key) for key in expected} == expected
    for fact in ("journaled", "__rdmsr_safe_on_cpu", f"CPU {cpu}"):
        assert fact in alert["MESSAGE"]


@pytest.mark.parametrize(
    "straddles",
    [pytest.param(False, marks=pytest.mark.long), True],
    ids=["one-second", "across-an-edge"],
)
def test_the_twentieth_hit_fires_once(ipid, kernel, guest, scratch, cpu, straddles):
    name = f"twenty{straddles:d}"
    rule = {"Function": "__rdmsr*", "Comm": name, "Hits": 20, "Window": "1min"}
    send = f"ipid-workload msr --cpu {cpu} --name {name} --count"

    with bus_rules(ipid, **{name: rule}), listening(guest, scratch, name) as signals:
        guest.run(f"{send} 10; sleep {straddles:d}; {send} 9")
        kernel.send("msr", 5, cpu=cpu, name="not-counted")
        assert stored_alerts(ipid, name) == []
        assert ipid.alerts(f"IPID_RULE={name}") == signals() == []

        sent_usec = int(guest.run(f"date +%s%6N; {send} 1 >/dev/null").stdout)
        (entry,) = journal_alerts(ipid, name)
        (signal,) = eventually(signals, "the signal")
        assert (entry["IPID_CPU"], entry["IPID_HITS"]) == (str(cpu), "20")
        assert (signal["rule"], signal["cpu"], signal["hits"]) == (name, cpu, 20)
        # No query came since the hit, so the daemon raised both by itself.
        assert sent_usec < min(int(entry["__REALTIME_TIMESTAMP"]), signal.pop("heard_usec"))

        guest.run(f"{send} 40")
        (row,) = stored_alerts(ipid, name)
        assert {key: value for key, value in row.items() if value is not None} == signal
        assert len(ipid.alerts(f"IPID_RULE={name}")) == len(signals()) == 1


@pytest.mark.parametrize(("key", "low"), [("Stolen", "2us"), ("Single", "20ns")])
def test_a_time_fires_only_the_rule_whose_threshold_it_reaches(ipid, kernel, cpu, key, low):
    """No interrupt is over in 20 ns, and none outlasts the command that waits for it."""
    name = key.lower()
    rules = {f"{name}-low": {key: low, "Comm": name}, f"{name}-high": {key: "1min", "Comm": name}}
    kernel.spin(cpu)
    with bus_rules(ipid, **rules):
        pid = kernel.send("msr", 100, cpu=cpu, name=name)
        rows = stored_alerts(ipid, f"{name}-low,{name}-high")

    assert pick(rows, "rule", "condition", "cpu", "pid") == [(f"{name}-low", name, cpu, pid)]
    assert rows[0]["stolen_ns"] >= (2000 if key == "Stolen" else 20)
    assert journal_alerts(ipid, f"{name}-low")[0]["IPID_STOLEN_NS"] == str(rows[0]["stolen_ns"])


def test_a_sender_is_new_once_on_each_cpu_even_over_a_restart(ipid, kernel):
    first, second = kernel.isolated
    kernel.send("msr", 1, cpu=first, name="novel-before")
    ipid.configure("[Rule novel]\nNew=yes\nComm=novel-*\nFunction=__rdmsr*\nCooldown=0\n")

    kernel.send("msr", 3, cpu=first, name="novel-before")
    assert stored_alerts(ipid, "novel") == []

    kernel.send("msr", 3, cpu=first, name="novel-after")
    kernel.send("msr", 3, cpu=second, name="novel-before")
    assert pick(stored_alerts(ipid, "novel"), "condition", "comm", "cpu", "hits") == [
        ("new", "novel-after", first, 1),
        ("new", "novel-before", second, 1),
    ]


@pytest.mark.long
def test_work_behind_a_real_time_task_is_stuck(fresh_ipid, kernel, guest, scratch, cpu):
    """The work goes to every CPU, and only the one that is held keeps it waiting."""
    kernel.spin(cpu)
    start_usec = guest_usec(guest)
    with foreground(guest, scratch, "ipid-workload stat-refresh --name hanging >sender") as sender:
        try:
            (entry,) = eventually(
                lambda: fresh_ipid.alerts("IPID_RULE=stuck-work", "IPID_COMM=hanging"), "it", 30
            )
        finally:
            kernel.stop_spinners()
        assert sender.wait() == (0, "")

    assert 10 * SECOND <= int(entry["__REALTIME_TIMESTAMP"]) - start_usec < 15 * SECOND
    assert (entry["IPID_CPU"], entry["IPID_PID"]) == (str(cpu), str(sender.pid))
    assert (entry["IPID_FUNCTION"], entry["IPID_CONDITION"]) == ("refresh_vm_stats", "stuck")
    assert len(fresh_ipid.ask("alerts --rule stuck-work --comm hanging")["rows"]) == 1


@pytest.mark.parametrize(
    ("senders", "cooldown"), [(25, 2), pytest.param(1000, 20, marks=pytest.mark.long)]
)
def test_a_storms_few_alerts_add_up_to_the_storm(ipid, kernel, guest, cpu, senders, cooldown):
    name, each = f"storm{senders}", 100
    kernel.spin(cpu)
    rule = {"Comm": f"{name}-*", "Function": "__rdmsr*", "Hits": 1, "Cooldown": f"{cooldown}s"}

    def whole_storm():
        rows = stored_alerts(ipid, name)
        return rows if total(rows) >= senders * each else None

    with bus_rules(ipid, **{name: rule}):
        ipis, start = kernel.ipis(cpu), time.monotonic()
        guest.run(
            f"""for sender in $(seq {senders}); do
                ipid-workload msr --count {each} --cpu {cpu} --name {name}-$sender >/dev/null
            done""",
            timeout=1200,
        )
        periods = (time.monotonic() - start) // cooldown + 1
        assert kernel.ipis(cpu) - ipis >= senders * each
        rows = eventually(whole_storm, "the last cooldown's end", cooldown + 20)

    assert total(rows) == senders * each
    assert len(rows) <= periods * (ALERTS_PER_COOLDOWN + 1)
    assert [int(entry["IPID_HITS"]) for entry in journal_alerts(ipid, name)] == [
        row["hits"] for row in rows
    ]


def test_a_follower_prints_each_new_alert_once(ipid, kernel, guest, scratch, cpu):
    def senders():
        lines = guest.run(f"cat {scratch}/rows").stdout.splitlines()
        return [json.loads(line)["comm"] for line in lines]

    command = "ipictl alerts --follow --limit 1 --rule followed --json >rows"
    with bus_rules(ipid, followed={"Comm": "followed-*", "Hits": 1, "Function": "__rdmsr*"}):
        for name in ("followed-0", "followed-1"):
            kernel.send("msr", 1, cpu=cpu, name=name)
        with foreground(guest, scratch, command):
            eventually(senders, "the latest past alert")
            for name in ("followed-2", "followed-3"):
                kernel.send("msr", 1, cpu=cpu, name=name)
            eventually(lambda: "followed-3" in senders(), "the new alerts")
    assert senders() == ["followed-1", "followed-2", "followed-3"]
