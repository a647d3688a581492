# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl doctor, on real faults."""

import csv
import json
import re

import pytest

from support import needs
from support.kernel import MCE_INTERVAL
from support.local_noise import device_irq, use_shared_folder
from support.service import assert_one_line_error
from support.waiting import eventually

THP = "/sys/kernel/mm/transparent_hugepage/enabled"
RPS = "/sys/class/net/lo/queues/rx-0/rps_cpus"


def doctor(guest, options="", prefix=""):
    answer = json.loads(guest.run(f"{prefix} ipictl doctor --json {options}").stdout)
    return {row["check"]: row for row in answer["rows"]}, answer["coverage"]


def not_ok(rows):
    return {name for name, row in rows.items() if row["ok"] is not True}


@pytest.fixture
def change(guest):
    """Writes settings, and puts the old values back when the test ends."""
    undo = []

    def write(settings):
        values = guest.run(f"cat {' '.join(settings)}").stdout.splitlines()
        for path, value in zip(settings, values, strict=True):
            chosen = re.search(r"\[(.*)\]", value)
            undo.append(f"echo {chosen[1] if chosen else value} >{path}")
        guest.run("\n".join(f"echo {value} >{path}" for path, value in settings.items()))

    yield write
    guest.run("\n".join(reversed(undo)))


def test_faults_are_found_and_its_own_remedies_mend_them(stopped_ipid, guest, change, cpu):
    irq = guest.run("awk -F: '/rtc/ {print $1 + 0}' /proc/interrupts").stdout.strip()
    fair_server = f"/sys/kernel/debug/sched/fair_server/cpu{cpu}/runtime"
    has_fair_server = guest.run(f"test -e {fair_server}", check=False).status == 0
    faults = {
        "workqueues": ("/sys/devices/virtual/workqueue/cpumask", "f"),
        "irqs": (f"/proc/irq/{irq}/smp_affinity_list", cpu),
        "watchdog": ("/proc/sys/kernel/watchdog_cpumask", f"0,{cpu}"),
        "numa-balancing": ("/proc/sys/kernel/numa_balancing", 1),
        "thp": (THP, "always"),
        "ksm": ("/sys/kernel/mm/ksm/run", 1),
        "fair-server": (fair_server, 50_000_000)
        if has_fair_server
        else ("/proc/sys/kernel/sched_rt_runtime_us", 950_000),
    }
    change(dict(faults.values()))
    rivals = guest.run(f"""
        ipid-workload spin --cpu {cpu} --victim plain
        ipid-workload spin --cpu {cpu} --victim $'red\\e[31m'
    """).stdout.split()
    try:
        rows, _ = doctor(guest)
    finally:
        guest.run(f"kill -KILL {' '.join(rivals)}")
    assert not_ok(rows) == {*faults, "tasks", "tick", "quiet"}, rows
    assert all(row["ok"] is not None for row in rows.values())
    assert f"red\\x1b[31m ({rivals[1]}) on CPU {cpu}" in rows["tasks"]["detail"]
    assert "more than one runnable task" in rows["tick"]["detail"]
    assert "Local timer" in rows["quiet"]["detail"] or "arch_timer" in rows["quiet"]["detail"]

    guest.run("\n".join(re.findall("`(.*?)`", rows[name]["remedy"])[0] for name in faults))
    assert not_ok(doctor(guest)[0]) <= {"quiet"}
    # Timers that the faults left behind take a moment to run out.
    eventually(lambda: not not_ok(doctor(guest)[0]), "a clean report")


def test_it_sends_a_busy_cpu_no_ipi_and_no_work(ipid, kernel, guest, cpu):
    """Work queued there would wake a kworker by IPI, and then wait behind the spinner."""
    kernel.spin(cpu)
    runnable = f"ps -eLo psr,s,tid | grep '^ *{cpu} R'"
    before = kernel.settled_ipis(cpu), guest.run(runnable).stdout
    rows, _ = doctor(guest, prefix="timeout 20")
    assert (kernel.ipis(cpu), guest.run(runnable).stdout) == before
    assert all(row["ok"] is not None for row in rows.values())


def test_it_leaves_an_isolated_cpu_that_it_was_started_on(guest, cpu):
    """It notes when it shares a CPU with what it examines."""
    _, coverage = doctor(guest, prefix=f"taskset -c {cpu}")
    assert coverage["notes"] == []
    _, coverage = doctor(guest, "--cpu all")
    assert "no other CPU to run on" in coverage["notes"][0]


def test_the_daemons_isolated_cpus_count(ipid, guest, change):
    """The kernel itself refuses RPS to CPUs that were isolated at boot."""
    ipid.configure("[Daemon]\nIsolated=1\n")
    change({RPS: 2})
    rows, coverage = doctor(guest)
    assert coverage["cpus"] == "1-3"
    assert "lo/queues/rx-0 to CPU 1" in rows["rps"]["detail"]
    assert {"isolation", "rcu-callbacks", "rps"} <= not_ok(rows)


@pytest.mark.long
def test_the_history_ranks_the_fixes(ipid, guest, kernel, change, cpu):
    kernel.spin(cpu, fifo=False)
    window = ipid.from_now()
    change({"/sys/kernel/mm/ksm/run": 1, "/proc/sys/kernel/watchdog_cpumask": f"0,{cpu}"})
    with device_irq(guest, kernel, cpu) as (irq, _):
        before = kernel.counters(cpu)[str(irq)]
        use_shared_folder(guest, 100)
        guest.run("sleep 5")
        rows, _ = doctor(guest, window)
        fired = kernel.counters(cpu)[str(irq)] - before
        text = guest.run(f"ipictl doctor {window}").stdout
        script = guest.run(f"ipictl doctor {window} --emit sh").stdout
    assert [rows[check]["rank"] for check in ("irqs", "watchdog", "ksm")] == [1, 2, None]
    assert fired <= rows["irqs"]["saved_hits"] <= fired + 20
    assert rows["irqs"]["saved_ns"] > rows["watchdog"]["saved_ns"] > rows["ksm"]["saved_ns"] == 0
    assert re.search(r"would have saved:\n +1\. irqs .* hits\n +2\. watchdog ", text), text
    assert re.findall("^# (irqs|watchdog|ksm):", script, re.MULTILINE) == [
        "irqs",
        "watchdog",
        "ksm",
    ]


@pytest.mark.long
@needs.X86
def test_the_history_shows_a_timer_that_a_second_misses(ipid, guest, kernel, change, cpu):
    kernel.spin(cpu, fifo=False)
    change({MCE_INTERVAL: 5})
    window = ipid.from_now()
    guest.run("sleep 13")
    for _ in range(3):
        row = doctor(guest, f"--cpu {cpu} {window}")[0]["quiet"]
        assert row["ok"] is False
        assert f"timer-mce on CPU {cpu}" in row["detail"]


@pytest.mark.long
def test_expedited_rcu_is_a_problem_once_it_has_hit(ipid, guest, kernel, cpu):
    kernel.spin(cpu, in_kernel=True, fifo=False)
    window = ipid.from_now()
    guest.run("for i in 1 2 3 4 5; do unshare -m true; done")
    kernel.stop_spinners()
    row = doctor(guest, window)[0]["rcu-expedited"]
    assert (row["ok"], row["saved_hits"] > 0) == (False, True)
    assert "rcupdate.rcu_normal=1" in guest.run(f"ipictl doctor {window} --emit cmdline").stdout


@pytest.mark.long
@needs.STEERING_CALLS
def test_steering_in_another_namespace_is_found(stopped_ipid, guest):
    def rps(options=""):
        return doctor(guest, f"--cpu 1 {options}")[0]["rps"]

    def mend(row):
        guest.run(re.search("`(.*?)`", row["remedy"])[1])
        assert guest.run(f"ip netns exec far cat {RPS}").stdout == "0\n"

    steer = f"ip netns exec far sh -c 'ip link set lo up; echo 2 >{RPS}'"
    guest.run(f"ip netns add far; {steer}")
    try:
        assert rps()["ok"] is None

        pid = guest.run("ip netns exec far sleep 99 &>/dev/null & echo $!; sleep 1").stdout.strip()
        row = rps()
        assert f"lo/queues/rx-0 of process {pid} to CPU 1" in row["detail"]
        mend(row)
        assert rps()["ok"] is True
        guest.run(f"kill {pid}; {steer}")

        stopped_ipid.configure("[Daemon]\nIsolated=1\n")
        window = stopped_ipid.from_now()
        guest.run("taskset -c 0 ip netns exec far bash -c 'echo >/dev/udp/127.0.0.1/9'")
        row = rps(window)
        assert (row["ok"], row["rank"] is not None) == (False, True)
        mend(row)
    finally:
        guest.run("ip netns pids far | xargs -r kill; ip netns delete far")


@pytest.mark.long
def test_a_stuck_daemon_is_not_waited_for(ipid, guest):
    pid = ipid.property("MainPID")
    guest.run(f"kill -STOP {pid}")
    try:
        _, coverage = doctor(guest, prefix="timeout 15")
    finally:
        guest.run(f"kill -CONT {pid}")
    assert coverage["cpus"] == "2-3"
    assert "did not answer" in coverage["notes"][0]


def test_without_root_it_says_what_it_cannot_tell(guest, cpu):
    nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    result = guest.run(f"{nobody} ipictl doctor --csv --cpu {cpu}")
    rows = {row["check"]: row for row in csv.DictReader(result.stdout.splitlines())}
    assert [name for name, row in rows.items() if not row["ok"]] == ["fair-server"]
    assert "Only root" in rows["fair-server"]["detail"]
    assert "Could not tell: fair-server" in result.stderr


def test_the_report_fits_a_terminal(guest, change):
    change({THP: "always"})
    command = "stty cols 60; ipictl doctor"
    text = guest.run(f"script -qec '{command}' /dev/null </dev/null").stdout
    *lines, summary = text.splitlines()
    assert re.search(r"^PROBLEM +thp ", text, re.MULTILINE)
    assert f"`echo madvise > {THP}`" in text
    # Commands and single words, such as paths, stay whole.
    assert [line for line in lines if len(line) > 60 and " " in line[25:] and "`" not in line] == []
    assert "checks found a problem for CPUs 2-3" in summary


def test_a_cpu_that_does_not_exist_is_wrong_usage(guest):
    result = guest.run("ipictl doctor --cpu 999", check=False)
    assert_one_line_error(result, "--cpu", "no CPU 999", status=2)
