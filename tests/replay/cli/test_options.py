# SPDX-License-Identifier: GPL-2.0-or-later
"""The shared options."""

import re

import pytest

from support.service import assert_one_line_error, pick

READS = "--function __rdmsr_safe_on_cpu"
MEASURES = ["hits", "ipis", "stolen_ns", "max_ns", "first_usec", "last_usec", "pid", "tid"]
MEASURES += ["interrupts"]
UNKNOWN_IN_A_CAPTURE = ["cgroup", "unit", "pod", "container"]


def test_options_stand_anywhere_in_either_form(ipictl, full_db):
    expected = ipictl.text(f"top --db {full_db} --since 1h --comm barrier --function ipi_mb")
    assert " 50 " in expected
    for line in (
        f"--since 1h --db {full_db} --comm barrier --function ipi_mb top",
        f"--since=1h --comm=barrier top --once --db={full_db} --function=ipi_mb",
        f"top --since -1h --comm barrier --db {full_db} --function ipi_mb",
    ):
        assert ipictl.text(line).replace("--since -1h", "--since 1h") == expected


def test_a_value_can_be_the_name_of_a_verb(ipictl, top):
    assert ipictl.rows(f"--comm status {top}") == []


@pytest.mark.parametrize(
    "cpus", ["2-3", "3,2", "'2 3'", "'2, 3'", "'2-3\n'", "2-N", "2 --cpu 3", "2-3:2/2"]
)
def test_cpu_lists(ipictl, top, cpus):
    answer = ipictl.json(f"{top} --cpu {cpus} --function do_sync_core --comm key-flipper")
    assert pick(answer["rows"], "cpu", "hits") == [(2, 6), (3, 6)]
    assert answer["coverage"]["cpus"] == "2-3"


def test_isolated_comes_from_the_config(ipictl):
    (ipictl.folder / "ipid.conf").write_text("[Daemon]\nIsolated=1,3\n")
    rows = ipictl.rows(
        "top --from captures/full.dat --config ipid.conf --isolated"
        " --function do_sync_core --comm key-flipper"
    )
    assert pick(rows, "cpu", "hits") == [(1, 6), (3, 6)]


def test_isolated_without_a_config_says_what_is_missing(ipictl):
    result = ipictl.run("top --from captures/full.dat --isolated")
    assert_one_line_error(result, "Isolated=", "--config")


@pytest.mark.parametrize(
    ("filters", "hits"),
    [
        ("--comm msr-reader", 40),
        ("--comm 'msr-*'", 40),
        ("--comm 'msr-reader,web*'", 45),
        ("--comm msr-reader --comm 'say \"hi\", ok'", 45),
        ("--comm msr-reader --function ipi_mb --comm barrier", 90),
        ("--comm msr-reader --victim trader", 0),
        ("--kind call --callsite generic_exec_single --context task --victim spinner", 70),
        ("--kind resched", 0),
        ("--cause '*'", 70),
        ("--via - --comm msr-reader", 40),
        *[(f"--{field} -", 70) for field in UNKNOWN_IN_A_CAPTURE],
        *[(f"--{field} '*'", 0) for field in UNKNOWN_IN_A_CAPTURE],
    ],
)
def test_filters(ipictl, top, filters, hits):
    assert sum(row["hits"] for row in ipictl.rows(f"{top} {READS} {filters}")) == hits


def test_default_grouping(ipictl, top):
    by = ["cpu", "kind", "function", "comm", "unit", "cause"]
    assert {tuple(row) for row in ipictl.rows(top)} == {(*by, *MEASURES, "namespace", "pod_name")}


@pytest.mark.parametrize("by", ["victim,cpu", "victim --by cpu", "'Victim, CPU,victim'"])
def test_grouping(ipictl, top, by):
    (row,) = ipictl.rows(f"{top} {READS} --by {by}")
    assert list(row) == ["victim", "cpu", *MEASURES]
    assert (row["victim"], row["cpu"], row["hits"]) == ("spinner", 3, 70)


@pytest.mark.parametrize(
    ("sort", "key", "descends"),
    [
        ("", "hits", True),
        ("--sort +hits", "hits", False),
        ("--sort IPIS", "ipis", True),
        ("--sort cpu", "cpu", False),
        ("--sort -cpu", "cpu", True),
        ("--sort +first", "first_usec", False),
        ("--sort=-last_usec", "last_usec", True),
    ],
)
def test_sorting(ipictl, top, sort, key, descends):
    values = [row[key] for row in ipictl.rows(f"{top} {sort}")]
    assert len(set(values)) > 1
    assert values == sorted(values, reverse=descends)


@pytest.mark.parametrize("heading", ["stolen", "MAX"])
def test_a_heading_sorts_as_its_key(ipictl, top, heading):
    by_key = ipictl.rows(f"{top} --sort {heading.lower()}_ns")
    assert ipictl.rows(f"{top} --sort {heading}") == by_key != []


def test_limit(ipictl, top):
    whole = ipictl.json(f"{top} {READS}")
    assert (len(whole["rows"]), whole["truncated"]) == (7, False)
    assert ipictl.json(f"{top} {READS} --limit 7") == whole
    assert ipictl.json(f"{top} {READS} --limit 0") == whole

    cut = ipictl.json(f"{top} {READS} --limit 6")
    assert (cut["rows"], cut["truncated"]) == (whole["rows"][:6], True)


def test_a_window_is_on_the_captures_clock(ipictl, top, report):
    pattern = r"(\d+)\.(\d{6})\d*: csd_queue_cpu:(?!.*irq_work)"
    found = (re.search(pattern, line) for line in report("full"))
    times = [int(match[1] + match[2]) for match in found if match]
    edge = f"@{times[-1] // 1_000_000}"
    calls = f"{top} --kind call --function '*' --by kind"

    (before,) = ipictl.rows(f"{calls} --until {edge}")
    (after,) = ipictl.rows(f"{calls} --since {edge}")
    assert before["hits"] == sum(time // 1_000_000 < times[-1] // 1_000_000 for time in times)
    assert before["hits"] + after["hits"] == len(times)
    assert (before["first_usec"], after["last_usec"]) == (times[0], times[-1])


@pytest.mark.parametrize("since", ["1min", "-60s", "'1 minute ago'"])
def test_a_relative_time_counts_from_the_captures_end(ipictl, top, since):
    end = ipictl.json(top)["until_usec"]
    answer = ipictl.json(f"{top} --since {since} --function ipi_mb --comm barrier")
    assert (answer["since_usec"], answer["until_usec"]) == (end - 60_000_000, end)
    assert pick(answer["rows"], "hits") == [(50,)]
