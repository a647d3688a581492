# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl events, on captures."""

import contextlib
import csv
import io
import re
import shutil
import sqlite3

import pytest

from support.service import assert_one_line_error, pick

READS = "--function __rdmsr_safe_on_cpu"
KEYS = (
    "time_usec cpu kind function callsite context comm cgroup unit pod container via cause victim"
    " sender_cpu pid tid ipi delay_ns stolen_ns osnoise_ns stack irq woken victim_unit caller"
    " namespace pod_name container_name victim_pod victim_namespace victim_pod_name vm vcpu"
    " elapsed_ns exit_ns user_stack"
)


@pytest.fixture
def events(full_db):
    return f"events --db {full_db}"


@pytest.fixture
def altered(ipictl, full_db):
    def alter(script):
        copy = shutil.copy(full_db, ipictl.folder)
        with contextlib.closing(sqlite3.connect(copy)) as db:
            db.executescript(script)
        return f"events --db {copy}"

    return alter


def test_every_call_is_there_at_its_time(ipictl, events, report):
    pattern = (
        r"-(\d+) +\[(\d+)\] +(\d+)\.(\d{6})\d+: csd_queue_cpu:"
        r" +cpu=(\d+) .* func=(ipi_mb|__rdmsr\w+)"
    )
    found = filter(None, (re.search(pattern, line) for line in report("full")))
    expected = [(int(m[3] + m[4]), int(m[5]), m[6], int(m[2]), int(m[1])) for m in found]

    answer = ipictl.json(f"{events} --function 'ipi_mb,__rdmsr*'")
    columns = ("time_usec", "cpu", "function", "sender_cpu", "tid")
    assert [tuple(row[key] for key in columns) for row in answer["rows"]] == expected
    assert (len(expected), answer["truncated"], answer["dropped_hits"]) == (120, False, 0)


def test_a_row_has_every_key(ipictl, events, pids):
    rows = ipictl.rows(f"{events} --comm msr-reader {READS}")
    assert {" ".join(row) for row in rows} == {KEYS}
    assert pick(
        rows, "cpu", "kind", "context", "victim", "tid", "ipi", "via", "osnoise_ns"
    ) == 40 * [(3, "call", "task", "spinner", pids["full", "msr-reader"], True, None, None)]
    assert all(row["delay_ns"] > 0 and row["stolen_ns"] > 0 for row in rows)


def test_a_stack_is_innermost_first(ipictl, events):
    rows = ipictl.rows(f"{events} --comm msr-reader {READS}")
    assert len(rows) == 40
    for row in rows:
        wanted = ["rdmsr_safe_on_cpu", "msr_read", "vfs_read", "do_syscall_64"]
        assert [frame for frame in row["stack"] if frame in wanted] == wanted
        assert not row["stack"][0].startswith("trace_event")


def test_a_capture_without_stacks_or_costs_has_nulls(ipictl):
    rows = ipictl.rows("events --from captures/instance-v6.dat --function ipi_mb")
    assert [(row["stack"], row["stolen_ns"], row["delay_ns"]) for row in rows] == 20 * [(None,) * 3]


def test_work_items_are_blamed_on_their_writer(ipictl, events):
    rows = ipictl.rows(f"{events} --isolated --function refresh_vm_stats")
    assert pick(rows, "cpu", "kind", "comm", "ipi") == [
        (cpu, "work", "refresher", False) for cpu in (2, 2, 2, 3, 3, 3)
    ]
    assert all("vmstat_refresh" in row["stack"] and row["stolen_ns"] > 0 for row in rows)


@pytest.mark.parametrize(
    ("options", "cpus"), [("", [1, 2, 3]), ("--isolated", [2, 3]), ("--cpu 1,3", [1, 3])]
)
def test_cpus_are_chosen(ipictl, events, options, cpus):
    rows = ipictl.rows(f"{events} --comm key-flipper --function do_sync_core {options}")
    assert [row["cpu"] for row in rows] == cpus * 6


def test_a_window_holds_just_its_hits(ipictl, events):
    rows = ipictl.rows(events)
    middle = rows[len(rows) // 2]["time_usec"]
    early = ipictl.json(f"{events} --until @{middle / 1e6:.6f}")
    late = ipictl.json(f"{events} --since @{middle / 1e6:.6f}")
    assert early["rows"] == [row for row in rows if row["time_usec"] < early["until_usec"]]
    assert late["rows"] == [row for row in rows if row["time_usec"] >= late["since_usec"]]
    assert (early["truncated"], late["truncated"]) == (False, False)


def test_a_limit_keeps_the_latest(ipictl, events):
    query = f"{events} {READS}"
    rows = ipictl.rows(query)
    cut = ipictl.json(f"{query} --limit 7")
    assert (cut["rows"], cut["truncated"], cut["kept_hits"]) == (rows[-7:], True, 70)
    assert not ipictl.json(f"{query} --limit 70")["truncated"]
    assert "truncated to 7 of 70 rows" in ipictl.text(f"{query} --limit 7")


def test_a_sort_comes_before_the_limit(ipictl, events):
    rows = ipictl.rows(f"{events} {READS}")
    costliest = sorted(rows, key=lambda row: -row["stolen_ns"])[:3]
    assert ipictl.rows(f"{events} {READS} --sort stolen --limit 3") == costliest
    assert ipictl.rows(f"{events} {READS} --sort time --limit 3") == rows[:3]
    assert "DELAY" in ipictl.text(f"{events} --sort delay").splitlines()[0]


def test_hits_that_were_not_kept_are_told_in_every_form(ipictl, altered):
    events = altered(
        "DELETE FROM events WHERE id IN (SELECT events.id FROM events JOIN sender_names s"
        " ON s.id = sender WHERE function = 'ipi_mb' LIMIT 20)"
    )
    query, note = f"{events} --function ipi_mb", "20 of 50 hits were not kept"
    answer = ipictl.json(query)
    assert (len(answer["rows"]), answer["truncated"], answer["dropped_hits"]) == (30, True, 20)
    assert answer["coverage"]["complete"]
    assert note in answer["coverage"]["notes"][-1]
    assert note in ipictl.text(query)
    assert "--limit" not in ipictl.text(query)
    assert note in ipictl.run(f"{query} --csv").stderr
    assert not ipictl.json(f"{events} {READS}")["truncated"]


def test_hits_of_which_none_was_kept_are_not_taken_for_none(ipictl, altered):
    assert ipictl.text(altered("DELETE FROM events")).startswith("no hits kept\n")


def test_too_many_hits_to_sort(ipictl, altered):
    events = altered(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)"
        " INSERT INTO events (time_ns, cpu, sender, isolated, sender_cpu, ipi)"
        " SELECT time_ns, cpu, sender, isolated, sender_cpu, ipi FROM events, n WHERE id = 1"
    )
    assert_one_line_error(ipictl.run(f"{events} --sort stolen"), "100000", "shorten")


def test_the_table_and_csv(ipictl, events, pids):
    query = f"{events} --comm barrier --function ipi_mb"
    heading, *lines, _coverage = ipictl.text(query).splitlines()
    assert heading.split()[:5] == ["TIME", "CPU", "IPI", "STOLEN", "FUNCTION"]
    assert len(lines) == 50
    assert all(f"{pids['full', 'barrier']})" in line and "trader" in line for line in lines)

    records = csv.DictReader(io.StringIO(ipictl.text(f"{query} --csv"), newline=""))
    assert [record["stack"].split(",") for record in records] == [
        row["stack"] for row in ipictl.rows(query)
    ]


def test_the_view_for_sql(full_db):
    with contextlib.closing(sqlite3.connect(full_db)) as db:
        sql = (
            "SELECT cpu, comm, stack LIKE '%;msr_read;%' FROM single_hits"
            " WHERE comm = 'msr-reader' AND function LIKE '%rdmsr%'"
        )
        assert db.execute(sql).fetchall() == 40 * [(3, "msr-reader", 1)]


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("events --follow --from captures/full.dat", "--from"),
        ("events --follow --db x", "--db"),
        ("events --follow --until 5min", "--until"),
        ("events --follow --sort cpu", "--sort"),
        ("events --by cpu", "--by"),
        ("events --from captures/full.dat --sort hits", "stolen_ns"),
        ("why --follow", "--follow"),
    ],
)
def test_wrong_usage(ipictl, arguments, word):
    assert_one_line_error(ipictl.run(arguments), word, status=2)


def test_follow_does_not_wait_for_a_daemon_that_was_never_there(ipictl):
    assert_one_line_error(ipictl.run("events --follow"), "system bus")
