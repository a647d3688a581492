# SPDX-License-Identifier: GPL-2.0-or-later
"""Each known IPI has a victim and its times, in every dialect; with Cost=no, none has."""

from collections import Counter

import pytest

from support.kernel import INSTANCES
from support.service import pick, total
from vm.machines import BPF_MACHINES

pytestmark = [
    pytest.mark.machines(*BPF_MACHINES, "patched", "6.1"),
    pytest.mark.sources("bpf", "tracefs"),
]

# Few enough that each is kept singly.
N = 120
RECEIVE_EVENTS = (
    "call_function",
    "reschedule_",
    "irq_work_",
    "csd_function_",
    "ipi_e",
    "sched_switch",
)


def receive_events(guest):
    listing = f"cut -d: -f2 {INSTANCES}/ipid/set_event || bpftool link show | cut -sd\\' -f2"
    enabled = guest.run(listing).stdout.split()
    assert enabled
    return [event for event in enabled if event.startswith(RECEIVE_EVENTS)]


def test_every_membarrier_has_a_victim_and_times(ipid, kernel, guest, cpu):
    assert receive_events(guest)
    kernel.send("membarrier", N, cpu=cpu, name="costly", victim="trader")
    barriers = "--comm costly --function ipi_mb"

    hits = ipid.ask(f"events {barriers}")["rows"]
    assert pick(hits, "cpu", "victim") == [(cpu, "trader")] * N
    for of in ("stolen", "delay"):
        times = [hit[f"{of}_ns"] for hit in hits]
        assert all(time is not None and 0 < time < 10**10 for time in times), times

        answer = ipid.ask(f"hist --of {of} {barriers}")
        assert (answer["count"], answer["unmeasured"], answer["max_ns"]) == (N, 0, max(times))
        bins = Counter({row["to"]: row["count"] for row in answer["rows"]})
        assert bins == Counter(2 ** time.bit_length() for time in times)

    rows, meta = ipid.call("Histogram", "3 of s time comm s costly function s ipi_mb")
    assert sum(row.get("count", 0) for row in rows) == meta["count"] == N


def test_cost_no_traces_no_arrival_and_has_no_times(ipid, kernel, guest, cpu):
    ipid.configure("[Daemon]\nCost=no\n")
    assert receive_events(guest) == []
    kernel.send("membarrier", N, cpu=cpu, name="costless", victim="trader")
    barriers = "--comm costless --function ipi_mb"

    hits = ipid.ask(f"events {barriers}")["rows"]
    assert pick(hits, "cpu", "victim", "delay_ns", "stolen_ns") == [(cpu, None, None, None)] * N
    answer = ipid.ask(f"hist {barriers}")
    assert (answer["rows"], answer["unmeasured"], answer["max_ns"]) == ([], N, None)
    # A gap needs only the sends.
    assert total(ipid.ask(f"hist --of gap {barriers}")["rows"], "count") in (N - 1, N)
