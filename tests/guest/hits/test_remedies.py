# SPDX-License-Identifier: GPL-2.0-or-later
"""Each test provokes a cause, runs the command that `why` prints, and provokes it again."""

import re
from dataclasses import dataclass

import pytest

from support import needs
from support.kernel import INSTANCES, MCE_INTERVAL
from support.local_noise import device_irq, use_shared_folder
from support.service import total

pytestmark = [pytest.mark.long, needs.X86]

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
THP = "/sys/kernel/mm/transparent_hugepage"
RPS = "/sys/class/net/lo/queues/rx-0/rps_cpus"
# No IPI is sent while the last one's packet still waits.
PACKETS = "taskset -c 0 bash -c 'for i in {1..10}; do echo >/dev/udp/127.0.0.1/9; sleep 0.1; done'"
NUMA_SCANS = "/sys/kernel/debug/sched/numa_balancing"
READER = f"{INSTANCES}/'a reader'"
NAPS = "/run/napper -c 'import time\nwhile True: time.sleep(0.02)'"
NAPPER = "ln -sf /usr/bin/python3 /run/napper"


def workload(mode, count=10):
    return f"ipid-workload {mode} --count {count} --cpu $cpu"


def spinner(options="", mode="spin"):
    return f"ipid-workload {mode} --cpu $cpu {options} >>/run/started"


def started(command):
    return f"{command} &>/dev/null & echo $! >>/run/started"


@dataclass(frozen=True)
class Case:
    """The scripts have $cpu. What they list in /run/started is ended with the test."""

    cause: str
    provoke: str
    set_up: str = ""
    undo: str = ""
    # The command is the first after these words.
    label: str = ""
    # What `why` must say of those hits afterwards, in place of the command.
    in_force: str = ""
    # The hits that the start and the end of `provoke` bring in any case.
    spare: int = 0
    # The kernel spares the CPUs that it has isolated itself, so some cases need another.
    cpu: int = 2
    variant: str = ""
    # A filter for a cause that others on that CPU have too.
    only: str = ""
    # The seconds in which what was armed before the remedy runs out.
    settles_in: int = 3


def allocator(cause, label, provoke):
    # The thread on the target frees its stack as it exits.
    return Case(cause, provoke, label=f"For {label}:", spare=1, variant=label)


CASES = [
    # First, since the long interval that it sets runs to its end even after the undoing.
    Case(
        "vmstat-update",
        "for i in 1 2 3 4 5 6; do taskset -c $cpu true; sleep 1; done",
        undo="sysctl vm.stat_interval=1",
        label="(2)",
        in_force="a long interval",
        cpu=1,
    ),
    allocator("tlb-munmap", "glibc", workload("malloc")),
    allocator("tlb-mremap", "glibc", workload("realloc")),
    allocator("tlb-madvise", "glibc", workload("trim")),
    allocator(
        "tlb-madvise", "jemalloc", f"LD_PRELOAD={LIBRARIES}/libjemalloc.so.2 {workload('malloc')}"
    ),
    allocator(
        "tlb-madvise",
        "tcmalloc",
        f"LD_PRELOAD={LIBRARIES}/libtcmalloc_minimal.so.4 {workload('malloc', 4000)}",
    ),
    Case(
        "ksm",
        workload("mergeable"),
        "echo 1 >/sys/kernel/mm/ksm/run",
        "echo 0 >/sys/kernel/mm/ksm/run",
        in_force="no merging",
    ),
    Case(
        "thp-collapse",
        workload("huge"),
        f"echo 20 >{THP}/khugepaged/scan_sleep_millisecs; echo madvise >{THP}/enabled",
        f"echo never >{THP}/enabled; echo 10000 >{THP}/khugepaged/scan_sleep_millisecs",
        in_force="no transparent huge pages",
    ),
    Case(
        "numa-balancing",
        workload("touch", 60),
        f"echo 100 | tee {NUMA_SCANS}/scan_*_ms; sysctl kernel.numa_balancing=1",
        f"sysctl kernel.numa_balancing=0; echo 1000 | tee {NUMA_SCANS}/scan_*_ms; "
        f"echo 60000 >{NUMA_SCANS}/scan_period_max_ms",
        in_force="no NUMA balancing",
    ),
    Case("msr-read", f"{workload('msr')} || true", undo="modprobe msr"),
    Case(
        "msr-write",
        # IA32_TSC_AUX holds the CPU's number, which this writes again.
        'python3 -c \'import os, sys; fd = os.open(f"/dev/cpu/{sys.argv[1]}/msr", os.O_RDWR)\n'
        "for _ in range(10): os.pwrite(fd, os.pread(fd, 8, 0xC0000103), 0xC0000103)' $cpu || true",
        undo="echo default >/sys/module/msr/parameters/allow_writes",
        in_force="a ban on writes",
    ),
    Case("cpuid-read", "head -c 160 /dev/cpu/$cpu/cpuid >/dev/null || true", "modprobe cpuid"),
    Case(
        "timer-wakeup",
        "cyclictest -q -a $cpu -t 1 -p 10 -i 5000 -l 100 --mainaffinity 0",
        undo="sysctl kernel.timer_migration=1",
        in_force="local timers",
    ),
    Case(
        "rcu-expedited",
        "for i in 1 2 3 4 5; do unshare -m true; done",
        spinner(mode="spin-in-kernel"),
        "echo 0 >/sys/kernel/rcu_normal",
        in_force="normal grace periods",
    ),
    Case(
        "trace-reader-wakeup",
        "for i in 1 2 3 4 5; do taskset -c $cpu true; sleep 0.1; done",
        f"mkdir {READER}; echo 1 >{READER}/events/sched/sched_process_exit/enable; "
        f"echo 0 >{READER}/buffer_percent; {started(f'cat {READER}/trace_pipe')}",
        f"sleep 0.5; rmdir {READER}",
    ),
    Case("rps-steering", PACKETS, f"ip link set lo up; echo 2 >{RPS}", f"echo 0 >{RPS}", cpu=1),
    Case(
        "rps-steering",
        f"ip netns exec far {PACKETS}",
        f"ip netns add far; ip netns exec far sh -c 'ip link set lo up; echo 2 >{RPS}'",
        "ip netns delete far",
        cpu=1,
        label="ip-netns",
        variant="namespace",
    ),
    Case(
        "pressure-averages",
        "sleep 9",
        f"{NAPPER}; " + started(f"systemd-run -q --scope taskset -c $cpu {NAPS}"),
        "echo 1 | find /sys/fs/cgroup -name cgroup.pressure -exec tee {} +",
        in_force="no pressure figures until a reboot",
        cpu=1,
        settles_in=8,
    ),
    Case(
        "deadline-timer",
        "sleep 5",
        f"{spinner()}; {spinner('--fifo')}; "
        "echo 50000000 >/sys/kernel/debug/sched/fair_server/cpu$cpu/runtime",
        "echo 0 >/sys/kernel/debug/sched/fair_server/cpu$cpu/runtime",
        in_force="no fair server",
    ),
    Case("stray-task", "sleep 1", f"{spinner()}; sleep 0.5; {spinner()}"),
    Case("tick-runnable", "sleep 1", f"{spinner()}; sleep 0.5; {spinner()}"),
    Case(
        "timer-sleep",
        "sleep 1",
        f"{NAPPER}; {started(f'taskset -c $cpu {NAPS}')}; sleep 2",
        cpu=1,
        only="--comm napper",
    ),
    Case(
        "timer-mce",
        "sleep 4",
        f"echo 1 >{MCE_INTERVAL}; {spinner()}",
        f"echo 0 >{MCE_INTERVAL}",
        in_force="no polling",
    ),
    Case(
        "timer-watchdog",
        "sleep 3",
        "sysctl kernel.watchdog_thresh=2 kernel.watchdog_cpumask=0-$cpu",
        "sysctl kernel.watchdog_cpumask=0-1 kernel.watchdog_thresh=10",
        in_force="no watchdog here",
    ),
]


def name_of(case):
    return f"{case.cause}-{case.variant}".strip("-")


def remedy_of(ipid, selection):
    (row,) = ipid.ask(f"why {selection}")["rows"]
    return row["remedy"]


def command_in(remedy, label=""):
    return re.search("`(.*?)`", remedy[remedy.index(label) :])[1]


def test_only_a_cpu_that_the_kernel_does_not_spare_is_told_to_be_isolated(ipid, guest):
    ipid.configure("[Daemon]\nIsolated=1\n")
    window = ipid.from_now()
    guest.run("for i in 1 2 3; do taskset -c 1 true; taskset -c 2 true; sleep 1; done")
    (row,) = ipid.ask(f"why {window} --cpu 1-2 --cause vmstat-update")["rows"]
    assert row["cpus"] == "1"
    assert "Add CPU 1 to isolcpus=" in row["remedy"]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_the_remedy_stops_the_hits(ipid, guest, case):
    def run(script):
        guest.run(f"cpu={case.cpu}\n{script}")

    def provoke(prefix=""):
        selection = f"{ipid.from_now()} --cpu {case.cpu} --cause {case.cause} {case.only}"
        run(f"{prefix} {case.provoke}")
        return selection, total(ipid.top(selection))

    if case.cpu == 1:
        ipid.configure("[Daemon]\nIsolated=1\n")
    try:
        run(f": >/run/started\n{case.set_up}")
        selection, before = provoke()
        assert before >= case.spare + 2
        command = command_in(remedy_of(ipid, selection), case.label)
        is_variable = re.match(r"[A-Z_]+=", command)
        if not is_variable:
            guest.run(f"{command}\nsleep {case.settles_in}")
        _, after = provoke(command if is_variable else "")
        print(f"{case.cause}: {before} hits, and {after} after `{command}`")
        assert after <= case.spare
        if case.in_force:
            remedy = remedy_of(ipid, selection)
            assert f"Already in force: {case.in_force}" in remedy
            assert command not in remedy
    finally:
        run(f"xargs -r kill -KILL </run/started\n{case.undo}")


@pytest.mark.sources("bpf")
@pytest.mark.parametrize(
    "case",
    [
        *(case for case in CASES if case.label.startswith("For ")),
        allocator("tlb-munmap", "the program's own calls", workload("munmap")),
        allocator("tlb-madvise", "the program's own calls", workload("madvise")),
    ],
    ids=name_of,
)
def test_the_user_stack_leaves_one_allocators_remedy(ipid, guest, case):
    ipid.configure("[Daemon]\nUserStacks=yes\n")
    selection = f"{ipid.from_now()} --cpu {case.cpu} --cause {case.cause}"
    guest.run(f"cpu={case.cpu}; {case.provoke} --linger 3")
    (row,) = ipid.ask(f"why {selection}")["rows"]
    stacks = [hit["user_stack"] for hit in ipid.ask(f"events {selection} --limit 3")["rows"]]
    assert re.findall(r"For [\w' ]+:", row["remedy"]) == [case.label], stacks


def test_a_device_interrupt_and_its_tick_restarts_stop(ipid, guest, kernel, cpu):
    def provoke():
        window = f"{ipid.from_now()} --cpu {cpu}"
        for _ in range(3):
            use_shared_folder(guest, 40)
            guest.run("sleep 1.1")
        rows = ipid.top(f"{window} --cause device-irq,tick-kick-irq --by cause")
        return window, {row["cause"]: row["hits"] for row in rows}

    kernel.spin(cpu, fifo=False)
    with device_irq(guest, kernel, cpu):
        window, before = provoke()
        assert before.keys() == {"device-irq", "tick-kick-irq"}
        next_question = command_in(remedy_of(ipid, f"{window} --cause tick-kick-irq"))
        guest.run(command_in(guest.run(f"{next_question} {window}").stdout))
        use_shared_folder(guest, 2)
        print(before)
        assert provoke()[1] == {}
        assert "Already in force" in remedy_of(ipid, f"{window} --cause device-irq")


def test_a_file_does_not_judge_by_the_machine_that_reads_it(ipid, guest, cpu, scratch):
    selection = f"{ipid.from_now()} --cause timer-wakeup"
    try:
        guest.run(f"cpu={cpu}; {workload('timer')}; sysctl kernel.timer_migration=0")
        assert "timer_migration=0" not in remedy_of(ipid, selection)
        guest.run(f"ipictl export --output {scratch}/copy.db")
        remedy = remedy_of(ipid, f"{selection} --db {scratch}/copy.db")
    finally:
        guest.run("sysctl kernel.timer_migration=1")
    assert "timer_migration=0" in remedy
    assert "from a file" in remedy
