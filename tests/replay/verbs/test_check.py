# SPDX-License-Identifier: GPL-2.0-or-later
"""`ipictl check` over windows. Commands need a daemon, and are in the guest's tests."""

import json

import pytest

from support.local_trace import LocalTrace
from support.service import assert_one_line_error, pick
from vm import paths

CAPTURES = paths.TOP / "tests/replay/captures"


@pytest.fixture
def check(full_db):
    """50 hits, each with an IPI and a time."""
    return f"check --db {full_db} --comm barrier --function ipi_mb"


@pytest.mark.parametrize(
    ("budget", "status", "word"),
    [
        ("--max-hits 50", 0, "OK"),
        ("--max-hits 49", 2, "CRITICAL"),
        ("--max-ipis 50", 0, "OK"),
        ("--max-hits 50 --max-ipis 49", 2, "CRITICAL"),
        ("--max-stolen 1s", 0, "OK"),
        ("--max-stolen 1us", 2, "CRITICAL"),
        ("--max-single 1s", 0, "OK"),
        ("--max-single 1us", 2, "CRITICAL"),
    ],
)
def test_the_verdict_is_the_status_and_the_first_word(ipictl, check, budget, status, word):
    result = ipictl.run(f"{check} {budget}")
    first, *table = result.stdout.splitlines()
    assert (result.status, first.partition(":")[0]) == (status, word)
    assert "| hits=50" in first
    assert any("barrier" in line for line in table)


@pytest.mark.parametrize("rows", ["", "--limit 1"])
def test_the_longest_hit_and_the_interrupts_are_judged_over_all_rows(ipictl, rows):
    trace = LocalTrace()
    for number, ns in (61, 9000), (62, 4000), (62, 4000), (62, 4000):
        with trace.irq(number, f"eth{number}"):
            trace.run(ns)
        with trace.softirq("NET_RX"):
            trace.run(1000)
        trace.run(10**6)
    (ipictl.folder / "trace").write_text(trace.text())
    gate = f"check --from trace --cpu 2 {rows}"

    assert ipictl.run(f"{gate} --all --max-single 8999ns").status == 2
    assert ipictl.run(f"{gate} --max-interrupts 3").status == 2
    budgets = "--max-single 9us --max-interrupts 4"
    answer = ipictl.json(f"{gate} {budgets}")
    keys = ("hits", "max_ns", "max_single_ns", "interrupts", "max_interrupts", "skipped_hits")
    assert pick([answer], *keys) == [(8, 9000, 9000, 4, 4, None)]
    assert "max_ns=9000;;9000 interrupts=4;;4\n" in ipictl.text(f"{gate} {budgets}")
    first = ipictl.text(f"{gate} --all --max-single 4us --ignore-irq 61").splitlines()[0]
    assert "4 us at the longest (budget 4 us)" in first
    assert "; 1 hit ignored" in first


def test_a_cause_that_needs_stacks_cannot_be_judged_without_them(ipictl):
    gate = f"check --from {CAPTURES / 'instance-v6.dat'} --max-hits 0 --cause"
    result = ipictl.run(f"{gate} tlb-munmap")
    assert result.status == 3
    assert "The filter on cause can miss hits" in result.stdout
    assert ipictl.run(f"{gate} livepatch").status == 0


@pytest.mark.parametrize("option", ["--function flush_tlb_func", "--cause user-tlb-flush"])
def test_calls_whose_function_was_not_recorded_cannot_be_ruled_out(ipictl, option):
    gate = f"check --from {CAPTURES / 'sends-only.dat'} --max-hits 0 {option}"
    assert ipictl.run(gate).status == 3
    assert ipictl.run(f"{gate} --kind resched").status == 0


def test_a_limit_cuts_the_offenders_and_not_the_sums(ipictl, full_db):
    result = ipictl.run(
        f"check --db {full_db} --function '__rdmsr*' --max-hits 69 --limit 1 --json"
    )
    answer = json.loads(result.stdout)
    assert (result.status, answer["verdict"], answer["hits"]) == (2, "over", 40 + 6 * 5)
    assert (answer["max_hits"], answer["max_ipis"], answer["command_status"]) == (69, None, None)
    assert answer["truncated"]
    assert [row["comm"] for row in answer["rows"]] == ["msr-reader"]


def test_lost_events_never_pass_but_can_fail(ipictl):
    assert ipictl.run("check --from captures/lost.dat --max-hits 1").status == 2
    result = ipictl.run("check --from captures/lost.dat --max-hits 5000000")
    assert result.status == 3
    assert result.stdout.startswith("UNKNOWN: coverage is incomplete")


@pytest.mark.parametrize("budget", ["--max-stolen", "--max-single"])
def test_time_that_was_not_measured_does_not_pass(ipictl, budget):
    result = ipictl.run(f"check --from captures/instance-v6.dat --comm barrier {budget} 1s")
    assert result.status == 3
    assert "was not measured" in result.stdout


@pytest.mark.parametrize("blind", ["--victim trader", "--unit a.service", "--kind work"])
def test_a_filter_that_the_source_cannot_answer_does_not_pass(ipictl, blind):
    result = ipictl.run(f"check --from captures/instance-v6.dat {blind} --max-hits 0")
    assert result.status == 3
    assert "can miss hits" in result.stdout


def test_a_window_outside_the_records_does_not_pass(ipictl, check):
    assert ipictl.run(f"{check} --max-hits 0 --since @1 --until @2").status == 3


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("check", "budget"),
        ("check --max-hits many", "--max-hits"),
        ("check --max-stolen 50", "unit"),
        ("--max-hit 1 check", "--max-hits"),
        ("check --max-hits 1 true", "--"),
        ("check --max-hits 1 --", "no command"),
        ("check --max-hits 1 --since 1h -- true", "--since"),
        ("check --max-hits 1 --skip-start 1s", "for a command"),
        ("check --max-hits 1 --skip-end 1 -- true", "unit"),
        ("check --max-hits 1 --db missing", "missing"),
        ("check --max-hits 1", "bus"),
    ],
)
def test_every_error_is_status_3(ipictl, arguments, word):
    assert_one_line_error(ipictl.run(arguments), word, status=3)
