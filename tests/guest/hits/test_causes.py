# SPDX-License-Identifier: GPL-2.0-or-later
"""Real triggers get the right cause, and the remedies that `why` prints work."""

import re
from collections import Counter

import pytest

from support import needs
from support.kernel import INSTANCES, MCE_INTERVAL
from support.service import pick, total
from support.waiting import eventually

pytestmark = pytest.mark.sources("bpf", "tracefs")

STEPS = 10
SITE_FILE = "/etc/ipid/causes.d/test.conf"
MIXED_LOAD = (
    "--fork 1 --pthread 1 --pthread-max 16 --mmap 1 --mmap-bytes 4M --vm 1 --vm-bytes 16M --sock 1 "
    "--switch 1 --timer 1 --timer-freq 200 --hdd 1 --hdd-bytes 4M --membarrier 1 "
    "--secretmem 1 --seccomp 1 --ramfs 1 --inotify 1"
)
CHORES = """
for cpus in 0-1 3; do
    taskset -c $cpus bash -ec '
        ip netns add chore; ip link add chore type veth peer chore netns chore
        ip address add 10.9.9.1/24 dev chore; ip link set chore up; ip netns delete chore
        modprobe dummy; modprobe -r dummy
        systemd-run -q --wait -p PrivateTmp=yes -p SystemCallFilter=@system-service true
        sysctl -a; sync; echo 3 >/proc/sys/vm/drop_caches; echo 1 >/proc/sys/vm/compact_memory
        perf stat -a true' &>/dev/null
done
"""


@pytest.fixture
def busy(guest, cpu):
    """The pid of an ordinary task that spins on `cpu`, and so lets kworkers run there."""
    pid = int(guest.run(f"ipid-workload spin --cpu {cpu}").stdout)
    yield pid
    guest.run(f"kill -KILL {pid}")


def workload(mode, cpu, name="workload"):
    return f"ipid-workload {mode} --count {STEPS} --cpu {cpu} --name {name}"


def causes(ipid, arguments):
    return Counter({row["cause"]: row["hits"] for row in ipid.top(f"--by cause {arguments}")})


@pytest.mark.parametrize(
    ("cause", "mode", "function"),
    [
        pytest.param("tlb-munmap", "munmap", "flush_tlb_func", marks=needs.X86),
        pytest.param("tlb-mprotect", "mprotect", "flush_tlb_func", marks=needs.X86),
        pytest.param("tlb-madvise", "madvise", "flush_tlb_func", marks=needs.X86),
        pytest.param("tlb-mremap", "mremap", "flush_tlb_func", marks=needs.X86),
        pytest.param(
            "thp-collapse", "collapse", "tlb_remove_table_smp_sync", marks=needs.HUGE_PAGES
        ),
        ("membarrier", "membarrier", "ipi_mb"),
        pytest.param("msr-read", "msr", "__rdmsr_safe_on_cpu", marks=needs.X86),
        pytest.param("static-key", "static-key", "do_sync_core", marks=needs.X86),
        ("perf-read", "perf-read", "__perf_event_read"),
        ("perf-control", "perf-switch", "remote_function"),
        ("vmstat-refresh", "stat-refresh", "refresh_vm_stats"),
        pytest.param("remote-wakeup", "wakeup", "sched_ttwu_pending", marks=needs.QUEUED_WAKEUPS),
        ("reschedule", "reschedule", "reschedule"),
    ],
)
def test_each_step_of_a_workload_gets_its_cause(ipid, guest, cpu, cause, mode, function):
    name = f"c-{mode}"
    guest.run(workload(mode, cpu, name))

    found = causes(ipid, f"--cpu {cpu} --comm {name} --function {function}")
    assert found.pop(cause, 0) >= STEPS, found
    # The thread on the target has to get there, and its stack is freed at the end.
    assert found.total() <= 2, found


@needs.X86
def test_a_fork_and_the_copies_after_it_are_told_apart(ipid, guest, cpu):
    window = ipid.from_now()
    guest.run(workload("fork", cpu, "c-fork"))
    found = causes(ipid, f"{window} --cpu {cpu} --comm c-fork --function flush_tlb_func")
    assert found["tlb-fork"] == STEPS, found
    assert found["tlb-cow"] > 0, found


@needs.QUEUED_WAKEUPS
def test_a_wakeup_by_a_timer_is_not_a_plain_one(ipid, guest, cpu):
    window = ipid.from_now()
    guest.run(workload("timer", cpu))
    found = causes(ipid, f"{window} --cpu {cpu} --function sched_ttwu_pending")
    assert found["timer-wakeup"] >= STEPS, found


# Each script runs while the task $busy spins on CPU $cpu.
@pytest.mark.parametrize(
    ("cause", "function", "script"),
    [
        ("signal", "reschedule", "kill -STOP $busy; kill -CONT $busy"),
        ("task-migration", "reschedule", "taskset -pc 0 $busy"),
        ("tick-kick", "nohz_full_kick_func", "prlimit --pid $busy --cpu=9999"),
        pytest.param(
            "tick-kick-task",
            "nohz_full_kick_func",
            "taskset -c $cpu python3 -c 'import time\nfor _ in range(20): time.sleep(0.05)'",
            marks=pytest.mark.long,
        ),
        pytest.param(
            "tick-kick-perf",
            "nohz_full_kick_func",
            "perf record -q -o /dev/null -C 0 -e dummy -F 99 -- true",
            marks=pytest.mark.long,
        ),
        pytest.param(
            "tick-kick-timer",
            "nohz_full_kick_func",
            f"echo 1 >{MCE_INTERVAL}; sleep 4; echo 0 >{MCE_INTERVAL}",
            marks=[pytest.mark.long, needs.X86],
        ),
        ("overcommit-sync", "sync_overcommit_as", "sysctl vm.overcommit_memory={2,0}"),
        (
            "lru-drain",
            "lru_add_drain_per_cpu",
            "taskset -c $cpu sleep 1 & sleep 0.5; echo 1 >/proc/sys/vm/compact_memory; wait",
        ),
        # Only a CPU that holds some of the cache's objects is asked for them.
        (
            "slab-flush",
            "flush_cpu_s*",
            "taskset -c $cpu true; echo 1 >/sys/kernel/slab/vm_area_struct/shrink",
        ),
        pytest.param(
            "mce-poll",
            "mce_cpu_restart",
            f"for s in 300 0; do echo $s >{MCE_INTERVAL}; done",
            marks=needs.X86,
        ),
        (
            "trace-setup",
            "ignore_task_cpu",
            "cd /sys/kernel/tracing/instances; mkdir t; echo 1 >t/set_event_pid; rmdir t",
        ),
        pytest.param(
            "module-load", "do_*flush*", "modprobe dummy; modprobe -r dummy", marks=needs.X86
        ),
    ],
    ids=lambda value: value if re.fullmatch(r"[a-z-]+", value) else "",
)
def test_a_command_gets_its_cause(ipid, guest, cpu, busy, cause, function, script):
    window = ipid.from_now()
    guest.run(f"cpu={cpu} busy={busy}; {script}")
    found = causes(ipid, f"{window} --cpu {cpu} --function '{function}'")
    assert [name for name, _ in found.most_common(1)] == [cause], found


@pytest.mark.long
@pytest.mark.sources("bpf")
@pytest.mark.machines("6.12-isolcpus")
def test_a_new_address_gets_its_cause(ipid, guest, cpu):
    """Under nohz_full, this work is not bound to a CPU."""
    window = ipid.from_now()
    for verb in ("add", "delete"):
        guest.run(f"taskset -c {cpu} ip address {verb} 127.0.0.9/8 dev lo")
    found = causes(ipid, f"{window} --cpu {cpu} --function check_lifetime")
    assert list(found) == ["address-lifetime"]


@pytest.mark.machines("6.18")
def test_a_replaced_trace_filter_gets_its_cause(ipid, guest, kernel, cpu):
    kernel.spin(cpu)
    window = ipid.from_now()
    guest.run(f"""
        cd {INSTANCES}; mkdir t
        for pid in 1 2; do echo "pid == $pid" >t/events/sched/sched_wakeup/filter; done
        rmdir t
    """)
    hits = f"{window} --cpu {cpu} --function trc_read_check_handler"
    eventually(lambda: list(causes(ipid, hits)) == ["rcu-tasks-trace"], "the grace period's IPIs")


def test_ipid_owns_up_to_its_start(stopped_ipid, guest, cpu):
    """The window leaves out earlier boots, in which another task had the same pid."""
    start = guest.run("date +%s.%6N").stdout.strip()
    stopped_ipid.systemctl("start")
    pid = int(stopped_ipid.property("MainPID"))
    rows = stopped_ipid.top(f"--since @{start} --cpu {cpu} --kind call --by comm,cause")
    assert {row["cause"] for row in rows if row["pid"] == pid} == {"ipid-start"}


@needs.X86
def test_the_remedy_for_munmap_works(ipid, guest, cpu):
    """test_remedies.py has those of other causes."""

    def flushes(variables=""):
        selection = f"{ipid.from_now()} --cpu {cpu} --function flush_tlb_func"
        guest.run(f"{variables} {workload('malloc', cpu)}")
        return ipid.ask(f"why {selection}")["rows"]

    row = flushes()[0]
    assert row["cause"] == "tlb-munmap"
    assert row["hits"] >= STEPS
    # The thread on the target frees its stack as it exits.
    assert total(flushes(re.search("For glibc:.*?`(.*?)`", row["remedy"])[1])) <= 1


@needs.X86
def test_a_reload_takes_up_a_sites_cause(ipid, guest, cpu):
    def cause_now():
        window = ipid.from_now()
        guest.run(workload("msr", cpu, "c-site"))
        return pick(ipid.ask(f"why {window} --comm c-site")["rows"], "cause", "hits", "remedy")

    pid = ipid.property("MainPID")
    guest.write(
        SITE_FILE,
        "[Cause fan-agent]\nFunctions=__rdmsr*\nFrames=msr_read\nExplanation=Fans.\nRemedy=Ask.\n",
    )
    try:
        ipid.systemctl("reload")
        eventually(lambda: cause_now() == [("fan-agent", STEPS, "Ask.")], "the site's cause")
    finally:
        guest.run(f"rm {SITE_FILE}")
        ipid.systemctl("reload")
    eventually(lambda: cause_now()[0][0] == "msr-read", "the shipped cause")
    assert ipid.property("MainPID") == pid


def unknown_share_under(ipid, guest, kernel, seconds, more_load="", chores=":"):
    window = ipid.from_now()
    before = sum(map(kernel.ipis, kernel.isolated))
    confined = "systemd-run -q --wait --pipe --collect -p CPUAffinity=0-1"
    limit = f"-p RuntimeMaxSec={seconds + 30} -p KillSignal=KILL"
    load = f"stress-ng --temp-path /var/tmp -t {seconds} {MIXED_LOAD} {more_load}"
    guest.run(f"{confined} {limit} {load} </dev/null & {chores}\nwait $!", timeout=seconds + 180)
    sent = sum(map(kernel.ipis, kernel.isolated)) - before
    assert causes(ipid, f"{window} --isolated").total() >= sent > 0

    shares = []
    for scope in (f"{window} --isolated", f"{window} --isolated --all"):
        found = causes(ipid, scope)
        rows = ipid.top(f"{scope} --cause unknown --by kind,function")
        left = [(row["kind"], row["function"], row["hits"]) for row in rows]
        print(f"{found.total()} hits: {found.most_common()}; unknown: {left}")
        shares.append((found["unknown"] + found["[other]"]) / found.total())
    return max(shares)


@pytest.mark.usefixtures("busy")
def test_few_hits_are_unknown_under_mixed_load(ipid, guest, kernel):
    assert unknown_share_under(ipid, guest, kernel, 6) <= 0.05


@pytest.mark.long
@pytest.mark.sources("bpf")
@pytest.mark.machines("6.12", "6.18", "newest")
@pytest.mark.usefixtures("busy")
def test_99_in_100_hits_have_a_cause_under_load_and_administration(ipid, guest, kernel):
    # This stressor pins itself to each CPU in turn, isolated ones too. Without a pause its moves
    # would be nine hits in ten, and hide the rest.
    wanderer = "--affinity 1 --affinity-sleep 100000000"
    assert unknown_share_under(ipid, guest, kernel, 30, wanderer, CHORES) <= 0.01
