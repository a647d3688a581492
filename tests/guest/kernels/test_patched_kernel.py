# SPDX-License-Identifier: GPL-2.0-or-later
"""The event that kernel-patch/ adds, without ipid. tests/kernel has the paths that need a boot."""

import re
import shlex
from collections import Counter

import pytest

from support.sends import EVENT, SendTrace, interrupts

pytestmark = pytest.mark.machines("patched")

COUNT = 20
# A poll of an empty trace buffer makes the next write to it queue one irq_work.
WAKE_A_READER = """
import os, select, sys
pipe = os.open("trace_pipe", os.O_RDONLY)
marker = os.open("trace_marker", os.O_WRONLY)
for _ in range(int(sys.argv[1])):
    select.select([pipe], [], [], 0)
    os.write(marker, b"wake")
    os.read(pipe, 4096)
"""


@pytest.fixture
def trace(guest, stopped_ipid):
    trace = SendTrace(guest)
    trace.clear()
    yield trace
    trace.remove()


@pytest.fixture
def queue_irq_work(guest, cpu):
    """A function that makes the isolated CPU send itself COUNT IPIs."""
    instance = "/sys/kernel/tracing/instances/reader"
    command = f"taskset -c {cpu} python3 -ISc {shlex.quote(WAKE_A_READER)} {COUNT}"
    guest.run(f"mkdir {instance}; echo 0 >{instance}/buffer_percent")
    yield lambda: guest.run(f"cd {instance}; {command}")
    guest.run(f"rmdir {instance}")


@pytest.fixture
def busy_cpu(guest, cpu):
    """An ordinary task keeps the CPU out of idle, and lets others on."""
    pid = int(guest.run(f"ipid-workload spin --cpu {cpu}").stdout)
    yield cpu
    guest.run(f"kill -KILL {pid}")


def tally(sends, callback, pid=None):
    """How often each (sender, targets, callsite) has that callback."""
    chosen = (s for s in sends if s.callback == callback and pid in (None, s.pid))
    return Counter((s.sender, tuple(sorted(s.targets)), s.callsite) for s in chosen)


def test_the_only_ipi_event_has_a_cpumask_field(guest):
    events = guest.run("grep ^ipi: /sys/kernel/tracing/available_events").stdout
    assert events.split() == ["ipi:ipi_send_cpumask"]
    layout = guest.run(f"cat /sys/kernel/tracing/{EVENT}/format").stdout
    fields = [field for field in re.findall(r"field:(.*?);", layout) if "common_" not in field]
    assert fields == ["__data_loc cpumask_t cpumask", "void * callsite", "void * callback"]


def test_reschedule(kernel, cpu, trace):
    pid = kernel.send("reschedule", COUNT, cpu=cpu, name="sender")
    sends = tally(trace.stop(), None, pid)
    assert COUNT <= sends[0, (cpu,), "resched_curr"] <= COUNT + 2


def test_call_to_a_mask(kernel, trace):
    for cpu in kernel.isolated:
        kernel.spin(cpu)
    kernel.settled_ipis(kernel.isolated[-1])
    pid = kernel.send("static-key", 2, cpu=kernel.isolated[0], name="sender")
    sends = [s for s in trace.stop() if s.callback == "do_sync_core" and s.pid == pid]
    assert len(sends) == 2 * 3
    for send in sends:
        assert send.callsite == "on_each_cpu_cond_mask"
        # CPU 1 gets none if another call is waiting there.
        assert send.targets - {1} == set(kernel.isolated)


def test_call_to_a_mask_of_one(kernel, cpu, trace):
    pid = kernel.send("munmap", COUNT, cpu=cpu, name="sender")
    sends = tally(trace.stop(), "flush_tlb_func", pid)
    # Starting and ending the thread may flush too.
    assert COUNT <= sends[0, (cpu,), "on_each_cpu_cond_mask"] <= COUNT + 2


def test_call_to_one_cpu(kernel, cpu, trace):
    kernel.spin(cpu)
    kernel.settled_ipis(cpu)
    pid = kernel.send("msr", COUNT, cpu=cpu, name="sender")
    sends = tally(trace.stop(), "__rdmsr_safe_on_cpu", pid)
    assert sends == {(0, (cpu,), "smp_call_function_single_async"): COUNT}


def test_call_to_oneself_is_no_ipi(kernel, trace):
    kernel.send("msr", COUNT, cpu=0, name="sender")
    assert not tally(trace.stop(), "__rdmsr_safe_on_cpu")


def test_queued_wakeup(kernel, cpu, trace):
    pid = kernel.send("wakeup", COUNT, cpu=cpu, name="sender")
    sends = tally(trace.stop(), "sched_ttwu_pending", pid)
    assert sends[0, (cpu,), "ttwu_queue_wakelist"] == COUNT


def test_remote_irq_work(guest, kernel, busy_cpu, trace):
    """A second task on a tickless CPU needs the tick back."""
    kernel.settled_ipis(busy_cpu)
    trace.clear()
    guest.run(f"taskset -c {busy_cpu} true")
    sends = [s for s in trace.stop() if s.callback == "nohz_full_kick_func"]
    remote = {(s.targets, s.callsite) for s in sends if s.sender != busy_cpu}
    assert remote == {(frozenset([busy_cpu]), "irq_work_queue_on")}


def test_irq_work_to_oneself(cpu, queue_irq_work, trace):
    queue_irq_work()
    assert tally(trace.stop(), "rb_wake_up_waiters") == {(cpu, (cpu,), "irq_work_queue"): COUNT}


def test_sends_to_a_busy_cpu_equal_its_interrupts(guest, kernel, busy_cpu, queue_irq_work, trace):
    def row(send):
        if send.callback is None:
            return "RES"
        return "IWI" if send.sender == busy_cpu else "CAL"

    kernel.settled_ipis(busy_cpu)
    trace.clear()
    before = interrupts(guest, busy_cpu)
    for mode in ("msr", "static-key", "membarrier", "munmap", "reschedule"):
        kernel.send(mode, COUNT, cpu=busy_cpu, name="sender")
    queue_irq_work()
    kernel.settled_ipis(busy_cpu)
    after = interrupts(guest, busy_cpu)

    sent = Counter(row(send) for send in trace.stop() if busy_cpu in send.targets)
    assert sent == {name: after[name] - before[name] for name in ("CAL", "RES", "IWI")}
    assert min(sent.values()) >= COUNT


def test_trace_cmd_prints_masks_as_lists(guest, kernel, scratch, stopped_ipid):
    guest.run("trace-cmd start -B sends -e ipi:ipi_send_cpumask")
    kernel.send("static-key", 2, cpu=kernel.isolated[0], name="sender")
    # Extracting removes the instance.
    report = guest.run(f"cd {scratch}; trace-cmd extract -B sends >&2; trace-cmd report").stdout
    assert "1-3" in re.findall(r"cpumask=(\S+) .*callback=do_sync_core", report), report
