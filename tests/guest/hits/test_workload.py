# SPDX-License-Identifier: GPL-2.0-or-later
"""The other tests trust the workload's counts. The kernel's counters vouch for them here."""

import pytest

from support import needs

STEPS = 500
# Moving a thread to the target, and its exit.
OVERHEAD = 25


@pytest.mark.parametrize(
    "mode", ["membarrier", pytest.param("munmap", marks=needs.X86), "reschedule", "wakeup"]
)
def test_a_step_with_a_thread_on_the_target_is_one_ipi(kernel, cpu, mode):
    before = kernel.ipis(cpu)
    kernel.send(mode, STEPS, cpu=cpu, name="calibration")
    assert STEPS <= kernel.ipis(cpu) - before <= STEPS + OVERHEAD


@needs.X86
def test_a_held_cpu_gets_exactly_the_ipis_sent(kernel, cpu):
    kernel.spin(cpu)
    before = kernel.settled_ipis(cpu)
    kernel.send("msr", 30, cpu=cpu, name="calibration")
    kernel.send("static-key", 4, cpu=cpu, name="calibration")
    assert kernel.ipis(cpu) - before == 30 + 4 * 3


@pytest.mark.long
def test_the_spinner_in_system_calls_never_sleeps_and_brings_no_ipi(guest, kernel, cpu):
    pid = kernel.spin(cpu, in_kernel=True)
    kernel.settled_ipis(cpu)

    assert guest.run(f"grep ^voluntary_ctxt_switches /proc/{pid}/status").stdout.split()[1] == "0"
    user, system = map(int, guest.run(f"cut -d' ' -f14,15 /proc/{pid}/stat").stdout.split())
    assert system > 3 * user
