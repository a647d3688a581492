# SPDX-License-Identifier: GPL-2.0-or-later
"""The observer leaves isolated CPUs alone."""

import pytest

from support.service import BUS_TARGET


@pytest.mark.parametrize("seconds", [8, pytest.param(30, marks=pytest.mark.long)])
def test_running_and_being_queried_sends_no_ipi(ipid, kernel, guest, cpu, seconds):
    busy, hit = cpu, kernel.isolated[1]
    kernel.spin(busy)
    before = kernel.settled_ipis(busy)
    # Hits on the other CPU give the daemon something to drain, commit and alert on.
    guest.run(f"""
        while ((SECONDS < {seconds})); do
            ipid-workload membarrier --count 10 --cpu {hit} --name background
            ipictl top --isolated
            ipictl cpus
            ipictl status
            busctl call {BUS_TARGET} Top 'a{{sv}}' 0
            sleep 1
        done >/dev/null
    """)
    assert kernel.ipis(busy) == before, ipid.top(f"--cpu {busy} --since 35s")


def test_a_restart_sends_no_ipi(ipid, kernel, cpu):
    kernel.spin(cpu)
    before = kernel.settled_ipis(cpu)
    ipid.systemctl("restart")
    assert kernel.ipis(cpu) == before, ipid.top(f"--cpu {cpu} --since 10s")


def test_threads_keep_off_isolated_cpus(ipid, kernel):
    """isolcpus= alone would keep them off those CPUs, so one more comes from the config."""
    ipid.configure("[Daemon]\nIsolated=1\n")
    ipid.top("--isolated")
    assert kernel.thread_cpus(ipid.property("MainPID")).isdisjoint({1, *kernel.isolated})
