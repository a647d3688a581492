# SPDX-License-Identifier: GPL-2.0-or-later
"""Mutes, Grace= and Active= keep a rule silent for a time, and no longer."""

import time

import pytest

from support.rules import bus_rules, stored_alerts
from support.service import assert_one_line_error, pick, total
from support.waiting import eventually

IN_GROUP = "setpriv --reuid nobody --regid ipid --clear-groups"


@pytest.fixture
def mute(ipid, guest):
    yield lambda options: guest.run(f"ipictl mute {options}").stdout
    guest.run("ipictl mute --for 0")


def each_read(name, **keys):
    return {"Comm": f"{name}-*", "Function": "__rdmsr*", "Hits": 1, "Cooldown": 0, **keys}


def test_a_mute_covers_its_rule_and_cpu_until_it_is_ended(ipid, kernel, guest, mute):
    first, second = kernel.isolated
    with bus_rules(ipid, hushed=each_read("hush"), heard=each_read("hush")):
        refused = guest.run(f"{IN_GROUP} ipictl mute --for 1h", check=False)
        assert_one_line_error(refused, "root")
        assert "hushed" in mute(f"--for 1h --rule hushed --cpu {first}")
        kernel.send("msr", 1, cpu=first, name="hush-muted")
        kernel.send("msr", 1, cpu=second, name="hush-elsewhere")
        assert "Nothing is muted" in mute("--for 0")
        kernel.send("msr", 1, cpu=first, name="hush-after")

        assert pick(stored_alerts(ipid, "hushed"), "comm") == [("hush-after",), ("hush-elsewhere",)]
        assert len(stored_alerts(ipid, "heard")) == 3


@pytest.mark.long
def test_a_mute_outlasts_a_restart_and_ends_by_itself(fresh_ipid, kernel, guest, cpu, mute):
    ipid, window = fresh_ipid, fresh_ipid.from_now()
    kernel.spin(cpu)
    mute("--for 20s")
    ipid.systemctl("restart")
    kernel.send("msr", 3, cpu=cpu, name="maintenance")
    assert "Nothing is muted" not in mute("")

    eventually(lambda: "Nothing is muted" in mute(""), "the mute's end", 30)
    kernel.send("msr", 1, cpu=cpu, name="afterwards")
    assert pick(ipid.ask(f"alerts --function '__rdmsr*' {window}")["rows"], "comm") == [
        ("afterwards",)
    ]
    assert total(ipid.top("--comm maintenance --function '__rdmsr*'")) == 3
    assert "muted" in guest.run(f"ipictl alerts {window} 2>&1").stdout.lower()


@pytest.mark.long
def test_grace_counts_from_the_victims_arrival(ipid, kernel, cpu):
    rules = {"brief": each_read("grace", Grace="1s"), "ample": each_read("grace", Grace="1h")}
    with bus_rules(ipid, **rules):
        kernel.spin(cpu)
        time.sleep(1)
        kernel.send("msr", 1, cpu=cpu, name="grace-read")
        assert pick(stored_alerts(ipid, "brief,ample"), "rule") == [("brief",)]


@pytest.mark.long
def test_a_rule_is_silent_outside_its_hours(ipid, kernel, guest, cpu):
    def hours(start, end):
        return guest.run(
            f"echo $(date -d '{start} hour' +%H:%M)-$(date -d '{end} hour' +%H:%M)"
        ).stdout.strip()

    rules = {
        "open": each_read("hours", Active=hours(-1, 1)),
        "closed": each_read("hours", Active=hours(1, -1)),
    }
    with bus_rules(ipid, **rules):
        kernel.send("msr", 1, cpu=cpu, name="hours-read")
        assert pick(stored_alerts(ipid, "open,closed"), "rule") == [("open",)]
