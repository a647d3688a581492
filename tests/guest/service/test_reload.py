# SPDX-License-Identifier: GPL-2.0-or-later
"""A reload, with the same program on disk or a new one."""

import pytest

from support.kernel import INSTANCES
from support.service import DROP_IN, pick
from support.waiting import eventually

KEPT = "/root/ipid.kept"


def test_a_new_program_takes_over_in_place_with_no_gap(ipid, kernel, guest, cpu):
    window, daemon, old_program = ipid.from_now(), ipid.property("MainPID"), ipid.program()[0]
    allowed = kernel.thread_cpus(daemon)
    ipid.replace_program()
    guest.run(f"""
        for _ in {{1..20}}; do
            ipid-workload msr --count 5 --cpu {cpu} --name across
            sleep 0.1
        done &
        systemctl reload ipid
        wait
    """)

    running, on_disk = ipid.program()
    assert running == on_disk != old_program
    assert (ipid.property("MainPID"), ipid.property("ActiveState")) == (daemon, "active")
    assert kernel.thread_cpus(daemon) == allowed
    answer = ipid.ask(f"top {window} --function '__rdmsr*' --by cpu")
    assert pick(answer["rows"], "cpu", "hits") == [(cpu, 100)]
    assert answer["coverage"]["complete"], answer


@pytest.mark.long
@pytest.mark.parametrize(("before", "after"), [("no", "yes"), ("yes", "no")])
def test_a_new_program_switches_no_event(ipid, kernel, guest, cpu, before, after):
    ipid.configure(f"[Daemon]\nCost={before}\n")
    kernel.spin(cpu)
    ipis = kernel.settled_ipis(cpu)
    ipid.add_config(f"[Daemon]\nCost={after}\n")
    ipid.replace_program()
    guest.run("systemctl reload ipid")

    assert kernel.ipis(cpu) == ipis
    cost = ipid.ask("status")["features"]["cost"]
    assert cost["available"] or "wait for a restart" in cost["reason"]
    assert cost["available"] == (before == "yes")
    assert ipid.property("WatchdogUSec") == "30s"


def test_a_reload_fails_on_a_config_that_the_daemon_may_not_read(ipid, guest):
    ipid.add_config("[Rule private]\nHits=5\n")
    guest.run(f"chown nobody {DROP_IN}; chmod 600 {DROP_IN}")
    assert guest.run("systemctl reload ipid", check=False).status != 0
    guest.run(f"chgrp ipid {DROP_IN}; chmod 640 {DROP_IN}; systemctl reload ipid")


@pytest.mark.long
@pytest.mark.sources("tracefs")
def test_a_new_program_that_lacks_one_event_leaves_the_others_on(ipid, kernel, guest, cpu):
    """As when a new version needs one more."""
    kernel.spin(cpu)
    ipid.replace_program()
    daemon = ipid.property("MainPID")
    event = f"{INSTANCES}/ipid/events/irq_vectors/irq_work_exit/enable"
    guest.run(f"kill -STOP {daemon}; echo 0 >{event}")
    ipis = kernel.settled_ipis(cpu)
    guest.run(f"kill -HUP {daemon}; kill -CONT {daemon}")
    eventually(lambda: len(set(ipid.program())) == 1, "the new program", 30)
    eventually(lambda: guest.run("ipictl status", check=False).status == 0, "the bus name", 30)

    assert "wait for a restart" in ipid.ask("status")["features"]["cost"]["reason"]
    assert kernel.ipis(cpu) == ipis
    ipid.systemctl("restart")


@pytest.mark.long
def test_a_program_that_is_replaced_during_the_start_is_still_new(stopped_ipid, guest):
    guest.run("""
        systemctl start --no-block ipid
        until pgrep -x ipid >/dev/null; do :; done
        cp /usr/bin/ipid /usr/bin/ipid.new; mv /usr/bin/ipid.new /usr/bin/ipid
        systemctl start ipid
        systemctl reload ipid
    """)
    running, on_disk = stopped_ipid.program()
    assert running == on_disk


def test_a_reload_returns_once_the_config_is_in_force(ipid, guest):
    ipid.add_config("[Rule just-added]\nHits=5\n")
    assert "just-added" in guest.run("systemctl reload ipid; ipictl rules").stdout


@pytest.mark.long
@pytest.mark.parametrize("fault", ["config", "program"])
def test_the_old_program_goes_on_if_the_new_one_could_not(ipid, guest, fault):
    window, old_program = ipid.from_now(), ipid.program()[0]
    guest.run(f"cp /usr/bin/ipid {KEPT}")
    try:
        ipid.replace_program("/bin/false" if fault == "program" else KEPT)
        ipid.add_config("[Daemon]\nRetention=soon\n" if fault == "config" else "")
        assert guest.run("systemctl reload ipid", check=False).status != 0
        guest.run(f"""
            kill -HUP {ipid.property("MainPID")}
            until journalctl -b -q -u ipid {window} | grep 'old program goes on'; do
                sleep 0.2
            done
        """)
        assert ipid.program()[0] == old_program
        assert ipid.ask(f"top {window}")["coverage"]["complete"]
    finally:
        ipid.replace_program(KEPT)
        guest.run(f"rm {KEPT}; : >{DROP_IN}")


@pytest.mark.long
def test_a_stop_during_the_change_of_programs_is_a_stop(ipid, kernel, guest):
    for delay in (0, 0.1, 0.3):
        ipid.replace_program()
        guest.run(f"kill -HUP {ipid.property('MainPID')}; sleep {delay}; systemctl stop ipid")
        assert (ipid.property("Result"), kernel.tracing()) == ("success", [])
        ipid.systemctl("start")
