# SPDX-License-Identifier: GPL-2.0-or-later
"""A capture of CPU 2 with every local kind, for the tests of what shows them."""

from support.local_trace import LocalTrace

TICKS = 5
# What each hit took itself, in nanoseconds. The ticks take 1,000 each.
OWN_NS = {"preempt": 900_000, "softirq": 20_001, "irq": 8_000, "nmi": 500}


def noisy_trace(start_ns=100 * 10**9):
    """Ticks, then an NMI in an IRQ in a softirq in a turn of `backup`."""
    trace = LocalTrace(start_ns=start_ns)
    for _ in range(TICKS):
        trace.run(10**6)
        trace.tick(1000)
    trace.run(10**6)
    trace.switch("backup", 200)
    trace.run(400_000)
    with trace.softirq("NET_RX"):
        trace.run(20_000)
        with trace.irq(61, "eth0-TxRx-3"):
            trace.run(3000)
            trace.nmi(500)
            trace.run(5000)
        trace.run(1)
    trace.run(500_000)
    trace.switch("trader", 100, "S")
    return trace


def record(ipictl, trace):
    """Stores it as `db` in the test's folder."""
    (ipictl.folder / "trace.txt").write_text(trace.text())
    ipictl.text("export --from trace.txt --output db --format db")
    return ipictl.folder / "db"
