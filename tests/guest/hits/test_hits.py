# SPDX-License-Identifier: GPL-2.0-or-later
"""Known IPIs show up at once, exactly, and under the right name."""

import pytest

from support import needs
from support.service import pick, total

pytestmark = pytest.mark.sources("bpf", "tracefs")


@pytest.mark.parametrize(
    ("mode", "function", "extra"),
    [
        ("membarrier", "ipi_mb", 0),
        ("perf-read", "__perf_event_read", 0),
        pytest.param("msr", "__rdmsr_safe_on_cpu", 0, marks=needs.X86),
        # The thread on the target frees its stack as it exits.
        pytest.param("munmap", "flush_tlb_func", 1, marks=needs.X86),
        pytest.param("wakeup", "sched_ttwu_pending", 0, marks=needs.QUEUED_WAKEUPS),
    ],
)
def test_calls_are_counted_exactly(ipid, kernel, cpu, source, mode, function, extra):
    name = f"{source[:3]}-{mode}"
    pid = kernel.send(mode, 137, cpu=cpu, name=name)

    # Not by cause: the flush at the thread's exit has one of its own.
    rows = ipid.top(f"--isolated --comm {name} --function {function} --by cpu,kind,function,comm")
    assert pick(rows, "cpu", "kind", "function", "comm", "pid") == [
        (cpu, "call", function, name, pid)
    ]
    assert 137 <= rows[0]["hits"] <= 137 + extra

    query = f"isolated b true comm s {name} function s {function} by as 3 cpu function comm"
    on_bus, _ = ipid.call("Top", f"4 {query}")
    columns = ("cpu", "function", "comm", "pid", "hits", "ipis")
    assert pick(on_bus, *columns) == pick(rows, *columns)


@needs.X86
def test_the_bus_has_a_hit_at_once(ipid, kernel, cpu):
    kernel.send("msr", 9, cpu=cpu, name="at-once")
    rows, _ = ipid.call("Top", "1 comm s at-once")
    assert pick(rows, "cpu", "hits") == [(cpu, 9)]


@needs.X86
def test_the_table_names_the_sender(ipid, kernel, guest, cpu):
    # An idle CPU can run a call that no IPI announced.
    kernel.spin(cpu)
    kernel.settled_ipis(cpu)
    pid = kernel.send("msr", 321, cpu=cpu, name="in-table")
    lines = guest.run("ipictl top --isolated").stdout.splitlines()
    (line,) = (line for line in lines if "in-table" in line)
    assert line.split()[:3] == [str(cpu), "321", "321"]
    assert "__rdmsr_safe_on_cpu" in line
    assert str(pid) in line


@needs.X86
def test_a_static_key_flip_hits_every_isolated_cpu(ipid, kernel, cpu):
    pid = kernel.send("static-key", 2, cpu=cpu, name="key-flipper")
    rows = ipid.top("--isolated --comm key-flipper --function do_sync_core")
    assert pick(rows, "cpu", "hits", "pid") == [(each, 2 * 3, pid) for each in kernel.isolated]


def test_reschedules_are_their_own_kind(ipid, kernel, cpu):
    kernel.send("reschedule", 40, cpu=cpu, name="preempter")
    rows = ipid.top("--comm preempter --kind resched")
    assert pick(rows, "cpu", "function") == [(cpu, "reschedule")]
    assert 40 <= rows[0]["hits"] <= 40 + 2


@needs.X86
def test_ipis_agree_with_proc_interrupts(ipid, kernel, cpu):
    kernel.spin(cpu)
    before = kernel.settled_ipis(cpu)
    window = ipid.from_now()
    kernel.send("msr", 200, cpu=cpu, name="agreeing")
    kernel.send("static-key", 4, cpu=cpu, name="agreeing")

    answer = ipid.ask(f"top --cpu {cpu} {window}")
    assert total(answer["rows"], "ipis") == kernel.ipis(cpu) - before == 200 + 4 * 3
    assert answer["coverage"]["complete"], answer["coverage"]


@needs.QUEUED_WAKEUPS
def test_a_send_from_an_interrupt_blames_no_task(ipid, kernel, cpu):
    window = ipid.from_now()
    kernel.send("timer", 25, cpu=cpu, name="bystander")

    wakeups = f"--cpu {cpu} {window} --function sched_ttwu_pending"
    assert ipid.top(f"{wakeups} --comm bystander") == []
    rows = ipid.top(f"{wakeups} --context hardirq --by comm,unit")
    assert pick(rows, "comm", "unit", "pid") == [("[hardirq]", None, None)]
    # The kernel's own timers may wake a kworker there too.
    assert 25 <= rows[0]["hits"] <= 25 + 3


def test_the_victim_is_the_task_on_the_target(ipid, kernel, cpu):
    kernel.send("membarrier", 11, cpu=cpu, name="finds-victim", victim="trader")
    rows = ipid.top("--comm finds-victim --function ipi_mb --by victim")
    assert pick(rows, "victim", "hits") == [("trader", 11)]


@needs.QUEUED_WAKEUPS
def test_an_idle_victim_is_named_so(ipid, kernel, cpu):
    kernel.send("wakeup", 12, cpu=cpu, name="finds-idle")
    rows = ipid.top("--comm finds-idle --function sched_ttwu_pending --by victim")
    assert pick(rows, "victim", "hits") == [("[idle]", 12)]


@needs.X86
def test_a_name_that_is_not_utf8_does_not_break_the_reply(ipid, guest, cpu):
    command = rf"ipid-workload msr --count 7 --cpu {cpu} --name $'odd\e[1m\xc3'"
    pid = int(guest.run(command).stdout)
    assert pick(ipid.top("--comm 'odd*'"), "pid", "hits") == [(pid, 7)]
    assert "\x1b" not in guest.run("ipictl top --comm 'odd*'").stdout
