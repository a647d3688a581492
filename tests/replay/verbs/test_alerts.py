# SPDX-License-Identifier: GPL-2.0-or-later
"""Trying rules on a capture. captures/README.md gives the counts."""

import pytest

from support.service import assert_one_line_error, between, pick

RULES = """
[Daemon]
Isolated=2-3
[Rule stuck-work]
Enabled=no
[Rule reached]
Comm=barrier
Function=ipi_mb
Hits=50
Window=1h
[Rule missed]
Comm=barrier
Function=ipi_mb
Hits=51
Window=1h
[Rule keys]
CPUs=all
Comm=key-flipper
Function=do_sync_core
New=yes
Single=1h
Priority=err
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "rules.conf").write_text(RULES)
    return "--from captures/full.dat --config rules.conf"


def test_a_rule_fires_at_its_threshold_and_not_above(ipictl, source, pids):
    rows = ipictl.rows(f"alerts {source} --rule reached,missed")
    assert pick(rows, "rule", "condition", "cpu", "hits", "victim", "pid") == [
        ("reached", "hits", 2, 50, "trader", pids["full", "barrier"])
    ]


@pytest.mark.parametrize(
    ("options", "cpus"),
    [("", [1, 2, 3]), ("--isolated", [2, 3]), ("--limit 1", [3]), ("--sort -cpu", [3, 2, 1])],
)
def test_options_choose_among_the_alerts(ipictl, source, options, cpus):
    assert [row["cpu"] for row in ipictl.rows(f"alerts {source} --rule keys {options}")] == cpus


def test_the_table_names_the_sender(ipictl, source, pids):
    heading, row, _coverage = ipictl.text(f"alerts {source} --rule reached").splitlines()
    assert heading.split()[:5] == ["TIME", "RULE", "CONDITION", "CPU", "HITS"]
    assert row.split()[1:5] == ["reached", "hits", "2", "50"]
    assert f"barrier ({pids['full', 'barrier']})" in row
    assert ipictl.text(f"alerts {source} --rule missed").startswith("no alerts matched\n")


def test_rules_lists_those_in_force(ipictl, source):
    assert pick(ipictl.rows(f"rules {source}"), "rule", "source", "cpus", "hits", "priority") == [
        ("isolated-device-irq", "built-in", "isolated", 1, "warning"),
        ("isolated-ipi", "built-in", "isolated", 1, "warning"),
        ("isolated-stray-task", "built-in", "isolated", 1, "warning"),
        ("isolated-wakeup", "built-in", "isolated", 10, "warning"),
        ("keys", "config", "all", None, "err"),
        ("missed", "config", "isolated", 51, "warning"),
        ("reached", "config", "isolated", 50, "warning"),
        ("waiting-work", "built-in", "isolated", None, "notice"),
    ]
    _heading, row = ipictl.text(f"rules {source} --rule keys").splitlines()
    assert "Single=1 h, New=yes" in row
    assert row.endswith("Function=do_sync_core, Comm=key-flipper")


def test_a_database_keeps_its_rules(ipictl, full_db):
    records = ipictl.text(f"rules --db {full_db} --csv").splitlines()
    assert [record.split(",")[0] for record in records] == [
        "rule",
        "isolated-device-irq",
        "isolated-ipi",
        "isolated-stray-task",
        "isolated-wakeup",
        "stuck-work",
        "waiting-work",
    ]


@pytest.mark.parametrize(
    ("command", "word"),
    [("top --rule a", "--rule"), ("alerts --by cpu", "--by"), ("alerts --rule ,", "empty")],
)
def test_wrong_usage(ipictl, full_db, command, word):
    assert_one_line_error(ipictl.run(f"{command} --db {full_db}"), word, status=2)


def test_a_window_inside_a_cooldown_says_so(ipictl, source):
    question = f"alerts {source} --rule reached"
    (alert,) = ipictl.rows(question)

    def is_noted(start_usec, options=""):
        answer = ipictl.json(f"{question} {between(start_usec, start_usec + 1000)} {options}")
        return any("reached was in a cooldown" in note for note in answer["coverage"]["notes"])

    assert is_noted(alert["time_usec"] + 10**6)
    assert not is_noted(alert["time_usec"] + 10**6, "--cpu 3")
    assert not is_noted(alert["time_usec"] - 10**6)
