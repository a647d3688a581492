# SPDX-License-Identifier: GPL-2.0-or-later
"""Tables, JSON and CSV of each verb."""

import contextlib
import csv
import io
import json
import re
import shutil
import sqlite3

import pytest

from support.service import assert_one_line_error, pick
from support.terminal import on_a_terminal

READS = "--function __rdmsr_safe_on_cpu"
ODD_NAMES = [
    "web worker-1",
    'say "hi", ok',
    r"esc\x1b[31mred",
    "=1+1",
    r"caf\xc3",
    r"two\x0alines",
]
EVERYTHING = "--by cpu,function,callsite,context,comm,victim"


def cells(line):
    return re.split(" {2,}", line.strip())


def records(text):
    assert text.count("\n") == text.count("\r\n") > 0
    return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


def test_the_table_of_top(ipictl, top, pids):
    heading, row, coverage = ipictl.text(f"{top} --isolated --comm msr-reader {READS}").splitlines()
    assert "|".join(cells(heading)) == "CPU|HITS|IPIS|STOLEN|MAX|FUNCTION|COMM (PID)|UNIT|CAUSE"
    assert cells(row)[:3] == ["3", "40", "40"]
    assert re.fullmatch(rf"msr-reader \((tid )?{pids['full', 'msr-reader']}\)", cells(row)[6])
    assert cells(row)[7] == "-"
    assert row.index("__rdmsr") == heading.index("FUNCTION")
    assert re.match(r"@[\d.]+ to @[\d.]+ \(.+\), CPUs 2-3\. Watched all of it", coverage)


@pytest.mark.parametrize(
    ("options", "heading"),
    [
        ("--by kind", "HITS IPIS STOLEN MAX KIND"),
        ("--by victim,cpu", "CPU HITS IPIS STOLEN MAX VICTIM"),
        ("--by unit --sort last", "HITS IPIS STOLEN MAX LAST UNIT"),
    ],
)
def test_the_table_follows_the_options(ipictl, top, options, heading):
    assert cells(ipictl.text(f"{top} {options}").splitlines()[0]) == heading.split()


def test_a_thread_of_an_unknown_process_shows_its_tid(ipictl, pids):
    table = ipictl.text("top --from captures/instance-v6.dat --function ipi_mb")
    assert f"barrier (tid {pids['instance-v6', 'barrier']})" in table


def test_the_keys_of_json(ipictl, top):
    answer = ipictl.json(top)
    assert set(answer) == {"since_usec", "until_usec", "truncated", "rows", "coverage"}
    facts = {"complete", "observed_usec", "lost_events", "untraced_ipis", "notes", "cpus"}
    facts |= {"all", "noise_cpus", "other_interruptions", "untraced_interrupts"}
    assert set(answer["coverage"]) == facts


def test_csv_holds_what_json_holds(ipictl, top):
    query = f"{top} --comm barrier,msr-reader,[hardirq]"
    expected = [
        {key: "" if value is None else str(value) for key, value in row.items()}
        for row in ipictl.rows(query)
    ]
    assert records(ipictl.text(f"{query} --csv")) == expected != []


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_in_every_form(ipictl, top, name):
    query = f"{top} {READS} --comm '{name}'"
    assert pick(ipictl.rows(query), "comm", "hits") == [(name, 5)]

    as_text = f"'{name}" if name.startswith("=") else name
    assert pick(records(ipictl.text(f"{query} --csv")), "comm", "hits") == [(as_text, "5")]

    heading, row, _ = ipictl.text(query).splitlines()
    assert row.index(f"{name} (") == heading.index("COMM")
    assert row.isprintable()


def test_a_filter_takes_a_name_as_the_task_has_it(ipictl, top):
    rows = ipictl.rows(f"{top} {READS} --comm 'two\nlines' --comm 'caf\udcc3'")
    assert pick(rows, "comm", "hits") == [(r"caf\xc3", 5), (r"two\x0alines", 5)]


def test_wide_characters_keep_columns_aligned_in_any_locale(ipictl, full_db):
    copy = shutil.copy(full_db, ipictl.folder)
    with contextlib.closing(sqlite3.connect(copy)) as db, db:
        db.execute("UPDATE names SET text = '取引é' WHERE text = 'trader'")
    ipictl.environment["LC_ALL"] = "C"
    table = ipictl.text(f"top --db {copy} --by victim,function --function ipi_mb --comm barrier")
    heading, row, _ = table.splitlines()
    assert row.replace("取引", "wide").index("ipi_mb") == heading.index("FUNCTION")


def test_a_cut_is_told_in_every_form(ipictl, top):
    lines = ipictl.text(f"{top} --limit 2").splitlines()
    assert len(lines) == 5
    assert "truncated after 2 rows" in lines[3]

    result = ipictl.run(f"{top} --limit 2 --csv")
    assert (result.status, len(records(result.stdout))) == (0, 2)
    assert "truncated after 2 rows" in result.stderr


def test_only_a_table_on_a_terminal_has_a_default_limit(ipictl, top):
    query = f"{top} {EVERYTHING} --once"
    n_rows = len(ipictl.rows(query))
    assert n_rows > 40
    assert len(ipictl.text(query).splitlines()) == n_rows + 2

    assert "truncated after 40 rows" in on_a_terminal(ipictl, query).splitlines()[41]
    assert len(on_a_terminal(ipictl, f"{query} --limit 0").splitlines()) == n_rows + 2
    assert len(json.loads(on_a_terminal(ipictl, f"{query} --json"))["rows"]) == n_rows
    assert on_a_terminal(ipictl, f"{query} --csv").count("\n") == n_rows + 1


@pytest.mark.parametrize("narrowing", ["--comm nobody", "--until @1"])
def test_no_match_is_a_success(ipictl, top, narrowing):
    message, _coverage = ipictl.text(f"{top} {narrowing}").splitlines()
    assert message == "no hits matched"
    assert ipictl.rows(f"{top} {narrowing}") == []
    assert ipictl.run(f"{top} {narrowing} --csv").stdout.startswith("cpu,kind,function,")


def test_an_empty_database_has_no_hits_yet(ipictl, full_db):
    copy = shutil.copy(full_db, ipictl.folder)
    with contextlib.closing(sqlite3.connect(copy)) as db, db:
        db.execute("DELETE FROM buckets")
    for options in ("", "--isolated"):
        assert ipictl.text(f"top --db {copy} {options}").splitlines()[0] == "no hits yet"


def test_cpus(ipictl, full_db):
    cpus = f"cpus --db {full_db}"
    expected = [(cpu, True, cpu >= 2, None) for cpu in range(4)]
    assert pick(ipictl.rows(cpus), "cpu", "watched", "isolated", "kernel_ipis") == expected
    assert [row["cpu"] for row in ipictl.rows(f"{cpus} --isolated --sort -cpu")] == [3, 2]

    heading, row, _ = ipictl.text(f"{cpus} --cpu 2").splitlines()
    shown = dict(zip(cells(heading), cells(row), strict=True))
    assert (shown["ISOLATED"], shown["ISOLATED BY"], shown["KERNEL IPIS"]) == ("yes", "config", "-")

    lines = records(ipictl.text(f"{cpus} --cpu 1-2 --csv"))
    assert pick(lines, "isolated", "isolated_by") == [("false", ""), ("true", "config")]


def test_status(ipictl, full_db, report):
    status = ipictl.json(f"status --db {full_db}")
    assert ipictl.text("--version") == f"ipictl {status['version']}\n"
    assert pick([status], "source", "dialect", "watched_cpus", "isolated_cpus", "lost_events") == [
        ("capture", "csd", "0-3", "2-3", 0)
    ]
    assert status["events"] >= sum("csd_queue_cpu:" in line for line in report("full"))
    assert status["database_bytes"] == full_db.stat().st_size
    assert status["coverage"]["complete"]

    assert re.search("^Isolated CPUs +2-3$", ipictl.text(f"status --db {full_db}"), re.MULTILINE)
    (record,) = records(ipictl.text(f"status --db {full_db} --csv"))
    assert (record["dialect"], record["coverage.complete"]) == ("csd", "true")


def test_status_says_why_a_feature_is_off(ipictl):
    query = "status --from captures/sends-only.dat"
    status = ipictl.json(query)
    assert status["database_bytes"] > 0

    table = ipictl.text(query)
    missing = {name: f["reason"] for name, f in status["features"].items() if not f["available"]}
    assert missing
    by_cause = {}
    for name, reason in missing.items():
        by_cause.setdefault(reason.rpartition(":")[0], []).append(name)
    assert any(len(names) > 1 for names in by_cause.values())
    for first, *others in by_cause.values():
        text = missing[first] + (f"; also off: {', '.join(others)}" if others else "")
        assert re.search(f"^Feature {first} +no: {re.escape(text)}$", table, re.MULTILINE)
    assert table.count(" no: ") == len(by_cause)


@pytest.mark.parametrize("form", ["", "--json", "--csv"])
def test_a_full_disk_is_an_error(ipictl, top, form):
    with open("/dev/full", "w") as full:
        result = ipictl.run(f"{top} {EVERYTHING} {form}", stdout=full)
    assert_one_line_error(result, "cannot write", "no space")
