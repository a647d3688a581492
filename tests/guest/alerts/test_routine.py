# SPDX-License-Identifier: GPL-2.0-or-later
"""What the built-in rules warn of, and what they take for routine."""

import time

import pytest

from support.service import pick, total
from support.waiting import eventually

# A task counts as new, or as ending, for 2 s.
PLACEMENT_SECONDS = 2.5
QUIET_PRIORITIES = ("notice", "info", "debug")


@pytest.fixture
def window(fresh_ipid):
    return fresh_ipid.from_now()


def warnings(ipid, window):
    """A restart brings out what still waits for its task's end or for a cooldown's."""
    ipid.systemctl("restart")
    rows = ipid.ask(f"alerts {window}")["rows"]
    return [row for row in rows if row["priority"] not in QUIET_PRIORITIES]


def messages(rows):
    return [row["message"] for row in rows]


@pytest.mark.parametrize(
    "pinning", ["CPUAffinity", pytest.param("AllowedCPUs", marks=pytest.mark.long)]
)
def test_ten_pinned_services_come_and_go_without_a_warning(
    ipid, window, kernel, guest, cpu, pinning
):
    units = [f"pinned-{number}.service" for number in range(10)]
    ipis = sum(map(kernel.ipis, kernel.isolated))
    for number, unit in enumerate(units):
        place = f"{pinning}={kernel.isolated[number % 2]}"
        guest.run(f"systemd-run -q -u {unit} -p Type=exec -p {place} sleep infinity")
    guest.run(f"systemctl stop {' '.join(units)}")
    assert sum(map(kernel.ipis, kernel.isolated)) - ipis >= len(units)

    kernel.spin(cpu)
    pid = kernel.send("msr", 1, cpu=cpu, name="one-read")
    rows = warnings(ipid, window)
    assert pick(rows, "rule", "cpu", "hits") == [("isolated-ipi", cpu, 1)], messages(rows)
    assert pick(rows, "comm", "pid", "victim") == [("one-read", pid, "spinner")]


def test_a_new_task_that_runs_as_it_joins_its_cgroup_raises_no_warning(ipid, window, guest, cpu):
    """systemd does that to a service's process, if that is quick to run."""
    guest.run(f"""
        mkdir /sys/fs/cgroup/joined
        pid=$(ipid-workload spin --cpu {cpu} --victim joiner)
        echo $pid >/sys/fs/cgroup/joined/cgroup.procs
        kill -KILL $pid
        until rmdir /sys/fs/cgroup/joined; do sleep 0.1; done
    """)
    assert pick(ipid.top(f"{window} --cause perf-control --by victim"), "victim") == [("joiner",)]
    assert messages(warnings(ipid, window)) == []


@pytest.mark.long
def test_busy_services_take_turns_on_a_cpu_without_a_warning(ipid, window, guest, cpu):
    """Each lives long enough to be neither new nor ending for a while."""
    for number in range(10):
        guest.run(f"""
            systemd-run -q -u busy-{number} -p Type=forking -p CPUAffinity={cpu} \\
                ipid-workload spin --cpu {cpu}
            sleep {2 * PLACEMENT_SECONDS if number < 2 else 0}
            systemctl stop busy-{number}
        """)
    assert messages(warnings(ipid, window)) == []


@pytest.mark.parametrize("mode", ["timer", pytest.param("wakeup", marks=pytest.mark.long)])
def test_a_cyclic_task_that_is_woken_by_ipis_raises_an_alert(ipid, window, kernel, cpu, mode):
    ipis = kernel.ipis(cpu)
    kernel.send(mode, 500, cpu=cpu, name="waker", victim=f"cyclic-{mode}")
    assert kernel.ipis(cpu) - ipis >= 500

    first, *later = warnings(ipid, window)
    assert pick([first], "rule", "cpu", "woken") == [("isolated-wakeup", cpu, f"cyclic-{mode}")]
    assert f"cyclic-{mode}" in first["message"]
    assert ("timerfd_tmrproc" if mode == "timer" else "waker") in first["message"]
    assert [row["held_back"] for row in later] in ([], [True]), messages(later)
    # A wake-up has no name if a local interrupt came with it.
    assert 450 <= total(ipid.top(f"--woken cyclic-{mode} {window}")) <= 501


@pytest.mark.long
def test_work_on_a_busy_cpu_is_one_warning_that_names_both_sides(ipid, window, guest, cpu):
    """The work wakes a kworker, which reschedules the CPU and restarts its tick."""
    guest.run(f"systemd-run -q -u trading -p Type=forking ipid-workload spin --cpu {cpu}")
    try:
        time.sleep(PLACEMENT_SECONDS)
        guest.run("ipid-workload stat-refresh --name refresher")
        time.sleep(PLACEMENT_SECONDS)
    finally:
        guest.run("systemctl stop trading")

    rows = warnings(ipid, window)
    assert pick(rows, "rule", "cpu") == [("isolated-ipi", cpu)], messages(rows)
    assert pick(rows, "comm", "victim_unit") == [("refresher", "trading.service")]
    assert "trading.service" in rows[0]["message"]


@pytest.mark.long
def test_loading_a_module_is_one_warning(ipid, window, kernel, guest, cpu):
    """It runs several functions on every CPU."""
    kernel.spin(cpu)
    guest.run("modprobe dummy numdummies=0")
    rows = [row for row in warnings(ipid, window) if row["comm"] == "modprobe"]
    kernel.stop_spinners()
    guest.run("rmmod dummy")
    assert pick(rows, "cpu", "cause") == [(cpu, "module-load")], messages(rows)
    assert len(ipid.top(f"--cpu {cpu} --comm modprobe --by function {window}")) > 1


@pytest.mark.long
def test_a_task_that_settles_on_a_cpu_in_use_is_a_warning(ipid, window, kernel, cpu):
    kernel.spin(cpu, fifo=False)
    time.sleep(PLACEMENT_SECONDS)
    pid = kernel.spin(cpu, "intruder", fifo=False)

    eventually(lambda: ipid.ask(f"alerts --rule isolated-stray-task {window}")["rows"], "the alert")
    rows = warnings(ipid, window)
    assert ("isolated-stray-task", pid, "spinner") in pick(rows, "rule", "pid", "victim")
