# SPDX-License-Identifier: GPL-2.0-or-later
"""Stolen times add up to what the entry and exit events say, and top sorts by them."""

from collections import Counter

import pytest

from support.receives import interrupts, parse_events, work_items

# An irq_work for another CPU arrives as a call.
GROUP_OF = {"work": "work", "resched": "resched", "reschedule": "resched"}
DESCENDING = ["hits", "ipis", "interrupts", "stolen_ns", "max_ns"]
ASCENDING = ["cpu", "kind", "function", "comm", "unit", "cause", "namespace", "pod_name"]
ASCENDING += ["first_usec", "last_usec", "pid", "tid"]


@pytest.fixture(scope="module")
def spells(report):
    events = parse_events(report("full"))
    return [*interrupts(events), *work_items(events)]


def test_each_cpus_stolen_time_is_exact(ipictl, top, spells):
    expected, found = Counter(), Counter()
    for spell in spells:
        expected[spell.cpu, GROUP_OF.get(spell.kind, "call")] += spell.ns
    for row in ipictl.rows(f"{top} --by cpu,kind"):
        found[row["cpu"], GROUP_OF.get(row["kind"], "call")] += row["stolen_ns"]
    assert len(expected) == 4 * 3
    assert found == expected


def test_an_interrupt_for_one_call_is_that_calls_time(ipictl, top, spells):
    times = [spell.ns for spell in spells if spell.functions == ["ipi_mb"]]
    (row,) = ipictl.rows(f"{top} --function ipi_mb --by comm")
    assert (row["hits"], row["stolen_ns"], row["max_ns"]) == (len(times), sum(times), max(times))


def test_a_capture_without_receive_events_has_no_times(ipictl):
    rows = ipictl.rows("top --from captures/instance-v6.dat")
    assert {(row["stolen_ns"], row["max_ns"]) for row in rows} == {(None, None)}


def test_the_sorted_columns_are_all_of_them(ipictl, top):
    assert sorted(ipictl.rows(top)[0]) == sorted(DESCENDING + ASCENDING)


@pytest.mark.parametrize("column", DESCENDING + ASCENDING)
def test_top_sorts_by_each_column(ipictl, top, column):
    everything = [row[column] for row in ipictl.rows(top)]
    known = sorted(value for value in everything if value is not None)
    unknown = [None] * everything.count(None)
    for sign, descends in (("", column in DESCENDING), ("+", False), ("-", True)):
        values = [row[column] for row in ipictl.rows(f"{top} --sort {sign}{column}")]
        assert values == (known[::-1] if descends else known) + unknown
