# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon follows which CPUs are isolated."""

import json

import pytest

from support.kernel import cpu_set
from support.service import pick
from support.waiting import eventually

SPARE_CPU = 1
NOTICE_SECONDS = 10
PARTITION = "/sys/fs/cgroup/partition"
KUBELET_STATE = "/var/lib/kubelet/cpu_manager_state"
POD = {"0b6f4c2e-5d1a-4e0b-9a57-3c8d2f7e6a10": {"app": str(SPARE_CPU)}}

# The commands that isolate SPARE_CPU, and that undo it.
SOURCES = {
    "cpuset": (
        f"""
        echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
        mkdir {PARTITION}
        echo {SPARE_CPU} >{PARTITION}/cpuset.cpus
        echo isolated >{PARTITION}/cpuset.cpus.partition
        grep -x isolated {PARTITION}/cpuset.cpus.partition
        """,
        # The partition lets every task run on the CPUs of isolcpus=, and can push one there.
        f"""
        echo member >{PARTITION}/cpuset.cpus.partition; rmdir {PARTITION}
        for pid in $(ps -N --ppid 2 -p 2 -C ipid -o pid=); do
            taskset -apc 0-1 $pid >/dev/null 2>&1 || true
        done
        """,
    ),
    "kubelet": (
        f"""
        mkdir -p /var/lib/kubelet
        echo '{json.dumps({"policyName": "static", "defaultCpuSet": "0", "entries": POD})}' \
            >{KUBELET_STATE}
        """,
        "rm -r /var/lib/kubelet",
    ),
}


def isolated_cpus(ipid):
    return cpu_set(ipid.ask("status")["isolated_cpus"])


def test_the_kernel_command_line_decides_what_is_watched(ipid, kernel, guest):
    status = ipid.ask("status")
    assert status["isolated_cpus"] == status["watched_cpus"] == guest.machine.isolated
    assert pick(ipid.ask("cpus")["rows"], "cpu", "online", "watched", "isolated") == [
        (cpu, True, cpu in kernel.isolated, cpu in kernel.isolated)
        for cpu in range(guest.machine.cpus)
    ]


@pytest.mark.parametrize("isolator", SOURCES)
def test_isolation_at_run_time_is_picked_up(ipid, kernel, guest, isolator):
    isolate, release = SOURCES[isolator]
    at_boot = set(kernel.isolated)
    try:
        guest.run(isolate)
        eventually(
            lambda: isolated_cpus(ipid) == at_boot | {SPARE_CPU}, "the new CPU", NOTICE_SECONDS
        )
        (row,) = (row for row in ipid.ask("cpus")["rows"] if row["cpu"] == SPARE_CPU)
        assert isolator in str(row["isolated_by"])
        assert SPARE_CPU not in kernel.thread_cpus(ipid.property("MainPID"))
        kernel.send("msr", 8, cpu=SPARE_CPU, name=f"to-{isolator}")
    finally:
        guest.run(release)

    eventually(lambda: isolated_cpus(ipid) == at_boot, "the CPU's release", NOTICE_SECONDS)
    # What counts is that the CPU was isolated at the time of the hit.
    rows = ipid.top(f"--isolated --comm to-{isolator} --function '__rdmsr*'")
    assert pick(rows, "cpu", "hits") == [(SPARE_CPU, 8)]


@pytest.mark.parametrize("cpus", ["isolated", "all"])
def test_a_check_right_after_the_change_sees_the_new_cpu(ipid, guest, cpus):
    isolate, release = SOURCES["cpuset"]
    ipid.configure(f"[Daemon]\nCPUs={cpus}\n")
    before = ipid.from_now()
    reads = f"ipid-workload msr --count 20 --cpu {SPARE_CPU} --name at-once"
    try:
        gate = f"ipictl check --isolated --comm at-once --max-ipis 0 --json -- {reads}"
        result = guest.run(f"({isolate}) >/dev/null\n{gate}", check=False)
        across = ipid.ask(f"top {before} --isolated")
    finally:
        guest.run(release)

    assert result.status == 2, result
    answer = json.loads(result.stdout)
    assert sum(row["hits"] for row in answer["rows"] if row["function"].startswith("__rdmsr")) == 20
    assert answer["coverage"]["complete"], answer
    # When the CPU became isolated is not known.
    assert not across["coverage"]["complete"], across
    assert ipid.ask(f"top {before} --cpu 2")["coverage"]["complete"]
