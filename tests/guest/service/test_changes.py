# SPDX-License-Identifier: GPL-2.0-or-later
"""The machine changes under the running daemon."""

import pytest

from support.kernel import INSTANCES, TRACEFS
from support.service import pick, total
from support.waiting import eventually

pytestmark = pytest.mark.long

CPUS = "/sys/devices/system/cpu"
OWN = f"{INSTANCES}/ipid"

CHANGES = {
    "reset": "trace-cmd reset -a",
    "switched-off": f"echo 0 >{OWN}/tracing_on",
    "event": f"echo 0 >{OWN}/events/workqueue/workqueue_queue_work/enable",
    "filter": f"echo 'cpu == 1' >{OWN}/events/csd/csd_queue_cpu/filter",
    "cpumask": f"echo e >{OWN}/tracing_cpumask",
    "pids": f"echo 1 >{OWN}/set_event_pid",
}


def repairs(guest):
    return guest.run("journalctl -b -q -u ipid -o cat").stdout.count("Tracing is set up again")


def check_recovery(ipid, kernel, guest, cpu, change, name):
    daemon, before = ipid.property("MainPID"), repairs(guest)
    whole = ipid.from_now()
    kernel.send("msr", 5, cpu=cpu, name=f"b-{name}")
    assert ipid.ask(f"top {whole}")["coverage"]["complete"]

    guest.run(change, check=False)
    eventually(lambda: repairs(guest) > before, "the repair", 60)
    eventually(lambda: ipid.ask(f"top {ipid.from_now()}")["coverage"]["complete"], "coverage")
    afterwards = ipid.from_now()
    pid = kernel.send("msr", 7, cpu=cpu, name=f"a-{name}")

    answer = ipid.ask(f"top {afterwards} --comm a-{name}")
    assert pick(answer["rows"], "cpu", "hits", "pid") == [(cpu, 7, pid)]
    assert answer["coverage"]["complete"], answer
    assert all(row["stack"] for row in ipid.ask(f"events --comm a-{name}")["rows"])
    answer = ipid.ask(f"top {whole} --comm b-{name}")
    assert total(answer["rows"]) == 5
    assert "Nothing was watched" in answer["coverage"]["notes"][0]
    assert ipid.property("MainPID") == daemon


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.sources("tracefs")
def test_a_changed_instance_is_set_up_again(ipid, kernel, guest, cpu, change):
    check_recovery(ipid, kernel, guest, cpu, CHANGES[change], change)


@pytest.mark.machines("6.1")
def test_removed_kprobes_are_defined_again(ipid, kernel, guest, cpu):
    remove = f"""
        for event in {OWN}/events/ipid/*/; do echo '!stacktrace' >>$event/trigger || true; done
        trace-cmd reset -a
        grep -q ipid {TRACEFS}/kprobe_events || touch /run/probes-were-removed
    """
    check_recovery(ipid, kernel, guest, cpu, remove, "probes")
    guest.run("rm /run/probes-were-removed")


@pytest.mark.parametrize("change", ["switched-off", "event", "filter"])
@pytest.mark.sources("tracefs")
def test_the_very_next_answer_shows_a_change(ipid, guest, change):
    window, before = ipid.from_now(), repairs(guest)
    guest.run(CHANGES[change])
    assert not ipid.ask(f"top {window}")["coverage"]["complete"]
    eventually(lambda: repairs(guest) > before, "the repair", 60)


def test_a_reset_of_the_main_buffer_changes_nothing(ipid, kernel, guest, cpu):
    guest.run("trace-cmd reset")
    window = ipid.from_now()
    kernel.send("msr", 6, cpu=cpu, name="main-reset")
    answer = ipid.ask(f"top {window} --comm main-reset")
    assert total(answer["rows"]) == 6
    assert answer["coverage"]["complete"], answer


def online(ipid, cpu):
    return next(row["online"] for row in ipid.ask("cpus")["rows"] if row["cpu"] == cpu)


@pytest.mark.parametrize("role", ["sender", "target"])
@pytest.mark.parametrize("offline_at_start", [False, True])
def test_a_cpu_goes_offline_and_comes_back(ipid, kernel, guest, role, offline_at_start):
    """CPU 1 or 2 of four, so that the online CPUs have a hole."""
    sender, (target, other) = 1, kernel.isolated
    plugged = sender if role == "sender" else target
    name = f"{role}-{offline_at_start}"
    try:
        guest.run(f"echo 0 >{CPUS}/cpu{plugged}/online")
        if offline_at_start:
            ipid.systemctl("stop")
            ipid.systemctl("start")
        daemon = ipid.property("MainPID")
        eventually(lambda: not online(ipid, plugged), "the CPU's absence", 10)
        window = ipid.from_now()
        kernel.send("msr", 9, cpu=other, name=name)
        answer = ipid.ask(f"top {window} --comm {name}")
        assert pick(answer["rows"], "cpu", "hits") == [(other, 9)]
        assert answer["coverage"]["complete"], answer
    finally:
        guest.run(f"echo 1 >{CPUS}/cpu{plugged}/online")

    eventually(lambda: online(ipid, plugged), "the CPU's return", 10)
    window = ipid.from_now()
    guest.run(f"ipid-workload msr --count 11 --from {sender} --cpu {target} --name {name}")
    answer = ipid.ask(f"top {window} --comm {name} --function '__rdmsr*'")
    assert pick(answer["rows"], "cpu", "hits") == [(target, 11)]
    assert answer["rows"][0]["stolen_ns"] > 0
    assert answer["coverage"]["complete"], answer
    assert ipid.property("MainPID") == daemon


@pytest.mark.machines("6.1-wide")
def test_most_possible_cpus_are_offline(ipid, kernel):
    window = ipid.from_now()
    for cpu in kernel.isolated:
        kernel.send("msr", cpu, cpu=cpu, name="sparse")
    answer = ipid.ask(f"top {window} --comm sparse --function '__rdmsr*'")
    assert pick(answer["rows"], "cpu", "hits") == [(cpu, cpu) for cpu in kernel.isolated]
    assert answer["coverage"]["complete"], answer
    rows = ipid.ask("cpus")["rows"]
    assert [row["cpu"] for row in rows if row["online"]] == [0, 1, *kernel.isolated]


@pytest.mark.sources("tracefs")
def test_another_tracer_that_hangs_does_not_hold_it_up(ipid, kernel, guest, cpu, scratch):
    """A resize waits for the spinner's CPU, and all that time no file of tracefs can be opened."""
    kernel.spin(cpu)
    window = ipid.from_now()
    guest.run(f"""
        (echo 1500 >{TRACEFS}/buffer_size_kb; touch {scratch}/resized) >/dev/null 2>&1 &
        sleep 4
    """)
    kernel.send("msr", 8, cpu=cpu, name="beside-hang")
    assert total(ipid.top(f"{window} --comm beside-hang")) == 8
    guest.run(f"test ! -e {scratch}/resized")
    kernel.stop_spinners()
    guest.run(f"until test -e {scratch}/resized; do sleep 0.1; done")


@pytest.mark.sources("tracefs")
def test_a_restart_behind_such_a_tracer_says_why_it_waits(ipid, kernel, guest, cpu, scratch):
    kernel.spin(cpu)
    window, daemon = ipid.from_now(), ipid.property("MainPID")
    guest.run(f"""
        (echo 1600 >{TRACEFS}/buffer_size_kb; touch {scratch}/resized) >/dev/null 2>&1 &
        sleep 2
        systemctl restart --no-block ipid
    """)
    eventually(lambda: "tracing lock" in ipid.property("StatusText"), "the reason", 30)
    kernel.send("msr", 8, cpu=cpu, name="restart-waits")
    assert total(ipid.top(f"{window} --comm restart-waits")) == 8
    assert "Another tracer" in guest.run("journalctl -b -q -u ipid -n 5").stdout

    kernel.stop_spinners()
    guest.run("systemctl start ipid")
    assert ipid.property("MainPID") not in ("0", daemon)
    assert ipid.ask(f"top {window}")["coverage"]["complete"]


@pytest.mark.sources("tracefs")
def test_a_change_between_two_daemons_is_a_gap(ipid, guest):
    """Work items are not in /proc/interrupts, so nothing else would tell."""
    window = ipid.from_now()
    drop_in = "/run/systemd/system/ipid.service.d/tamper.conf"
    change = f"echo cpu==1 >{OWN}/events/workqueue/workqueue_queue_work/filter"
    guest.write(drop_in, f"[Service]\nExecStartPre=/bin/sh -c '{change}'\n")
    try:
        guest.run("systemctl daemon-reload")
        ipid.systemctl("restart")
    finally:
        guest.run(f"rm {drop_in}; systemctl daemon-reload")
    assert not ipid.ask(f"top {window}")["coverage"]["complete"]


def buffer_kilobytes(guest, cpu):
    return int(guest.run(f"cat {OWN}/per_cpu/cpu{cpu}/buffer_size_kb").stdout.split()[0])


@pytest.mark.machines("6.12", "6.18")
@pytest.mark.sources("tracefs")
def test_a_housekeeping_cpu_gets_a_large_buffer(ipid, guest):
    assert buffer_kilobytes(guest, 0) >= 8192


@pytest.mark.machines("6.1-wide")
def test_a_cpu_that_first_comes_online_later_gets_a_whole_buffer(stopped_ipid, guest, cpu):
    """The kernel gives it two pages if the others' sizes differ, whatever buffer_size_kb says."""
    ipid = stopped_ipid
    ipid.configure("[Daemon]\nBufferSize=4M\n")
    daemon = ipid.property("MainPID")
    try:
        guest.run(f"echo 1 >{CPUS}/cpu2/online")
        eventually(lambda: online(ipid, 2), "the new CPU", 20)
        window = ipid.from_now()
        guest.run(f"""
            sleep 1; kill -STOP {daemon}
            ipid-workload msr --count 500 --from 2 --cpu {cpu} --name late
        """)
    finally:
        guest.run(f"kill -CONT {daemon}; echo 0 >{CPUS}/cpu2/online")
    assert total(ipid.top(f"{window} --comm late --function '__rdmsr*'")) == 500
