# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl hist, against the times that trace-cmd reports."""

import contextlib
import itertools
import math
import re
import shutil
import sqlite3
from collections import Counter

import pytest

from support.receives import interrupts, parse_events
from support.service import assert_one_line_error, total

BARRIERS = "--comm barrier --function ipi_mb"
N_BARRIERS = 50


@pytest.fixture
def hist(full_db):
    """The start of a command line."""
    return f"hist --db {full_db}"


@pytest.fixture(scope="module")
def events(report):
    return parse_events(report("full"))


def barrier_times(events, name):
    return [event.ns for event in events if event.name == name and "func=ipi_mb" in event.text]


def assert_histogram(answer, times):
    bins = Counter(time.bit_length() for time in times)
    assert answer["rows"] == [
        {"from": 2**bits // 2, "to": 2**bits, "count": bins[bits]}
        for bits in range(min(bins), max(bins) + 1)
    ]
    assert (answer["count"], answer["unmeasured"]) == (N_BARRIERS, 0)
    assert answer["max_ns"] == max(times)
    for key, share in (("p50_ns", 0.5), ("p99_ns", 0.99), ("p999_ns", 0.999)):
        assert answer[key] == 2 ** sorted(times)[math.ceil(len(times) * share) - 1].bit_length()


def test_stolen_is_the_default(ipictl, hist, events):
    times = [spell.ns for spell in interrupts(events) if spell.functions == ["ipi_mb"]]
    answer = ipictl.json(f"{hist} {BARRIERS}")
    assert answer == ipictl.json(f"{hist} {BARRIERS} --of stolen")
    assert_histogram(answer, times)


def test_delay(ipictl, hist, events):
    ends = (barrier_times(events, name) for name in ("csd_queue_cpu", "csd_function_entry"))
    times = [entered - sent for sent, entered in zip(*ends, strict=True)]
    assert_histogram(ipictl.json(f"{hist} {BARRIERS} --of delay"), times)


def test_a_gap_starts_at_any_senders_hit(ipictl, hist, events):
    hits = [
        event
        for event in events
        if re.search(r"\bcpu=2\b", event.text)
        and (
            event.name in ("csd_queue_cpu", "workqueue_queue_work") or "callback=0x0" in event.text
        )
    ]
    times = [b.ns - a.ns for a, b in itertools.pairwise(hits) if "func=ipi_mb" in b.text]
    assert_histogram(ipictl.json(f"{hist} {BARRIERS} --of gap"), times)


def test_each_cpus_first_hit_has_no_gap(ipictl, hist):
    assert ipictl.json(f"{hist} --of gap")["unmeasured"] == 4


def test_the_timeline_counts_each_second(ipictl, hist, events):
    calls = [e for e in events if e.name == "csd_queue_cpu" and "func=flush_tlb_func" in e.text]
    seconds = Counter(call.ns // 10**9 for call in calls)
    answer = ipictl.json(f"{hist} --of time --function flush_tlb_func")
    assert {row["from"] // 10**6: row["count"] for row in answer["rows"]} == seconds
    assert (answer["interval_usec"], answer["count"]) == (10**6, len(calls))


def test_time_before_the_capture_is_not_zero(ipictl, hist, events):
    early = f"{hist} --of time --since @{events[0].ns // 10**9 - 1}"
    before, first, *_ = ipictl.rows(early)
    assert (before["count"], before["observed_usec"], before["complete"]) == (None, 0, False)
    assert first["observed_usec"] == 10**6 - events[0].ns // 1000 % 10**6

    _, before, first, *_ = ipictl.text(early).splitlines()
    assert before.split()[1:] == ["-", "not", "watched"]
    assert first.endswith(" (partly watched)")


def test_the_timeline_marks_loss(ipictl):
    assert "(some lost)" in ipictl.text("hist --of time --from captures/lost.dat")


@pytest.mark.parametrize("of", ["stolen", "delay", "gap", "time"])
@pytest.mark.parametrize(
    ("options", "hits"),
    [
        ("--comm key-flipper --function do_sync_core", 18),
        ("--comm key-flipper --function do_sync_core --isolated", 12),
        ("--comm key-flipper --function do_sync_core --cpu 1", 6),
        ("--victim trader --function 'ipi_*' --context task", N_BARRIERS),
        ("--kind work --comm refresher", 12),
        ("--comm nobody", 0),
    ],
)
def test_filters(ipictl, hist, of, options, hits):
    assert total(ipictl.rows(f"{hist} --of {of} {options}"), "count") == hits


def test_sort_and_limit_leave_the_figures_whole(ipictl, hist):
    whole, cut = ipictl.json(hist), ipictl.json(f"{hist} --sort count --limit 1")
    fullest = max(whole["rows"], key=lambda row: row["count"])
    assert cut == whole | {"rows": [fullest], "truncated": True}


def test_unmeasured_hits_are_no_zeroes(ipictl):
    command = f"hist --from captures/instance-v6.dat {BARRIERS}"
    answer = ipictl.json(command)
    assert (answer["rows"], answer["count"], answer["unmeasured"]) == ([], 0, 20)
    assert [answer[key] for key in ("p50_ns", "p99_ns", "p999_ns", "max_ns")] == [None] * 4
    assert ipictl.text(command).startswith("nothing was measured\n20 hits had no known stolen time")


@pytest.mark.parametrize(("locale", "block"), [("C.UTF-8", "█"), ("C", "#"), ("no_SUCH", "#")])
def test_bars(ipictl, hist, locale, block):
    ipictl.environment["LC_ALL"] = locale
    text = ipictl.text(hist)
    heading, *lines, summary, _ = text.splitlines()
    assert heading.split() == ["FROM", "TO", "COUNT"]
    assert text.isascii() == block.isascii()
    assert re.match(r"stolen, \d+ hits: p50 < .*, p99 < .*, p99\.9 < .*, max ", summary)

    counts = [row["count"] for row in ipictl.rows(hist)]
    for line, count in zip(lines, counts, strict=True):
        shown, *bar = line.split()[4:]
        assert (int(shown), bool(bar)) == (count, count > 0)
        assert abs(line.count(block) - 48 * count / max(counts)) < 1


def test_csv_has_no_bars(ipictl, hist):
    records = [f"{row['from']},{row['to']},{row['count']}" for row in ipictl.rows(hist)]
    assert ipictl.text(f"{hist} --csv").splitlines() == ["from,to,count", *records]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("hist --of stole", "stolen, delay"), ("hist --by cpu", "--by"), ("top --of gap", "--of")],
)
def test_wrong_usage(ipictl, full_db, arguments, words):
    assert_one_line_error(ipictl.run(f"{arguments} --db {full_db}"), words, status=2)


@pytest.mark.parametrize("value", ["x'ff'", "substr(histograms, 1, 3)", "'text'", "12.5"])
def test_a_damaged_histogram_is_an_error(ipictl, full_db, value):
    copy = shutil.copy(full_db, ipictl.folder)
    with contextlib.closing(sqlite3.connect(copy)) as db, db:
        db.execute(f"UPDATE buckets SET histograms = {value} WHERE cpu = 3")
    assert_one_line_error(ipictl.run(f"hist --db {copy}"), "damaged", "CPU 3")
    assert ipictl.json(f"hist --db {copy} --cpu 2 {BARRIERS}")["count"] == N_BARRIERS


def test_a_timeline_stays_bounded_whatever_times_a_file_has(ipictl, full_db):
    copy = shutil.copy(full_db, ipictl.folder)
    with contextlib.closing(sqlite3.connect(copy)) as db, db:
        db.execute("UPDATE coverage SET start_usec = 0, end_usec = -1")
    assert len(ipictl.rows(f"hist --of time --db {copy}")) <= 61
