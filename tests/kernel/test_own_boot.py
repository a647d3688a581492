# SPDX-License-Identifier: GPL-2.0-or-later
"""The paths of kernel-patch/ that need a kernel argument, or end the machine."""

import dataclasses
import time

import pytest

from support.sends import EVENT, SendTrace, interrupts, parse_sends
from vm import paths, qemu
from vm.machines import MACHINES

pytestmark = pytest.mark.long

PANIC_SECONDS = 60


def boot(arguments):
    return qemu.boot(dataclasses.replace(MACHINES["patched"], kernel_arguments=arguments))


def test_a_cpu_that_polls_gets_no_ipi():
    read_msr = "taskset -c 0 dd if=/dev/cpu/2/msr of=/dev/null bs=8 skip=2 count=10"
    with boot("idle=poll") as guest:
        trace = SendTrace(guest)

        def traced_reads():
            time.sleep(1)
            trace.clear()
            guest.run(read_msr)
            return sum(send.callback == "__rdmsr_safe_on_cpu" for send in trace.stop())

        trace.clear()
        before = interrupts(guest, 2)["CAL"]
        # A read that comes before the CPU is back in its loop does need one.
        assert traced_reads() == interrupts(guest, 2)["CAL"] - before < 10
        guest.run("taskset -c 2 yes >/dev/null 2>&1 &")
        assert traced_reads() == 10


def test_timer_broadcast():
    with boot("nolapic_timer") as guest:
        trace = SendTrace(guest)
        time.sleep(1)
        sends = [s for s in trace.stop() if s.callback == "sysvec_apic_timer_interrupt"]
    assert {(s.sender, s.targets) for s in sends} == {(0, frozenset([1, 2, 3]))}


@pytest.mark.parametrize(
    ("arguments", "handler"),
    [("", "sysvec_reboot"), ("crash_kexec_post_notifiers", "crash_nmi_callback")],
    ids=["stop", "crash-stop"],
)
def test_panic(arguments, handler):
    with boot(f"ftrace_dump_on_oops=orig_cpu {arguments}") as guest:
        guest.run(f"""
            echo 1 >/sys/kernel/tracing/{EVENT}/enable
            taskset -c 1 sh -c 'sleep 1; echo >/sys/kernel/tracing/trace
                echo c >/proc/sysrq-trigger' >/dev/null 2>&1 &
        """)
        deadline = time.monotonic() + PANIC_SECONDS
        while "end Kernel panic" not in (console := paths.CONSOLE_LOG.read_text(errors="replace")):
            assert time.monotonic() < deadline, console
            time.sleep(0.2)
    stops = [(s.sender, s.targets) for s in parse_sends(console) if s.callback == handler]
    assert stops == [(1, {0, 2, 3})], console
