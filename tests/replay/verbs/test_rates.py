# SPDX-License-Identifier: GPL-2.0-or-later
"""The rate and period of `why`, and what `diff` calls a change."""

import random

import pytest

from support.local_trace import LocalTrace
from support.service import pick

MS = 10**6


def write_trace(path, times_ms, length_ms):
    """An IRQ on CPU 2 at each of these times."""
    trace = LocalTrace()
    start = trace.now
    for time in times_ms:
        trace.now = start + int(time * MS)
        with trace.irq(61, "eth0"):
            trace.run(1000)
    trace.now = start + length_ms * MS
    trace.line("ipi_send_cpu", "cpu=0 callsite=resched_curr+0x1/0x9 callback=0x0")
    path.write_text(trace.text())


def why(ipictl, times_ms, length_ms):
    write_trace(ipictl.folder / "trace", times_ms, length_ms)
    (row,) = ipictl.rows("why --from trace --kind irq")
    return row


def test_a_regular_sender_has_a_rate_and_a_period(ipictl):
    row = why(ipictl, range(100, 6000, 300), 6000)
    assert (row["rate"], row["period_ns"]) == (pytest.approx(20 / 6, 1e-4), 300 * MS)
    assert "; 3.3/s, every 300 ms\n" in ipictl.text("why --from trace --kind irq")


def test_jitter_and_one_missed_turn_leave_the_period(ipictl):
    jitter = random.Random(1)
    times = [time + jitter.uniform(0, 10) for time in range(100, 9000, 300) if time != 3100]
    assert why(ipictl, times, 9000)["period_ns"] == pytest.approx(300 * MS, 0.01)


def test_bursts_have_the_period_of_their_rounds(ipictl):
    times = [1 + 5000 * turn + 0.05 * i for turn in range(8) for i in range(10)]
    assert why(ipictl, times, 40_000)["period_ns"] == 5000 * MS


def test_a_period_is_found_in_a_sample_of_the_hits(ipictl):
    assert why(ipictl, range(1, 40_000), 40_000)["period_ns"] == MS


@pytest.mark.parametrize("count", [12, 50, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_random_hits_have_no_period(ipictl, count, seed):
    row = why(ipictl, sorted(random.Random(seed).sample(range(1, 10_000), count)), 10_000)
    assert (row["rate"], row["period_ns"]) == (pytest.approx(count / 10, 1e-4), None)


@pytest.mark.parametrize(
    "times", [[100, 400, 700], [*range(100, 120), 9000]], ids=["too few", "one steady burst"]
)
def test_other_hits_have_no_period(ipictl, times):
    assert why(ipictl, times, 10_000)["period_ns"] is None
    assert "every" not in ipictl.text("why --from trace --kind irq").splitlines()[0]


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ((18, 3000), (18, 5000), "same"),
        ((4, 1000), (9, 2000), "same"),
        ((100, 1000), (200, 2000), "same"),
        ((10, 1000), (20, 1000), "grown"),
        ((18, 1000), (19, 5000), "shrunk"),
    ],
)
def test_what_diff_calls_a_change(ipictl, before, after, change):
    for name, (hits, length_ms) in ("before", before), ("after", after):
        write_trace(ipictl.folder / name, range(1, hits + 1), length_ms)
    rows = ipictl.rows("diff before after --kind irq")
    assert pick(rows, "change", "before_hits", "after_hits") == [(change, before[0], after[0])]


def test_diff_leaves_out_ipids_own_start_and_says_so(ipictl, local_history, full_db):
    local_history.add(2, 18, 1000, table="buckets", kind="call", cause="ipid-start")
    answer = ipictl.json(f"diff {full_db} db")
    assert {row["change"] for row in answer["rows"]} == {"same"}
    assert answer["coverage"]["own_start_hits"] == 18
    assert "Left out: 18 hits of ipid's own start" in ipictl.text(f"diff {full_db} db")
    rows = ipictl.rows(f"diff {full_db} db --cause ipid-start")
    assert pick(rows, "change", "after_hits") == [("new", 18)]


def test_one_hit_is_shown_without_a_rate(ipictl):
    write_trace(ipictl.folder / "trace", [5], 10)
    title = ipictl.text("why --from trace --kind irq").splitlines()[0]
    assert title == "device-irq: 1 hit on CPU 2, 1 us stolen"
