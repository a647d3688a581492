# SPDX-License-Identifier: GPL-2.0-or-later
"""The views for people who write SQL, and the rules whose alerts a replay leaves there."""

import contextlib
import re
import sqlite3
from collections import Counter

import pytest

MSR_RULE = "[Rule msr]\nCPUs=all\nFunction=__rdmsr*\nWindow=1min\n"


def select(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


@pytest.fixture
def alerts(ipid):
    def replay(config, rule, columns="cpu, comm, function, hits"):
        (ipid.folder / "ipid.conf").write_text(config)
        ipid.text("--from captures/full.dat --db db --config ipid.conf")
        where = f"rule = '{rule}' AND NOT held_back ORDER BY time_usec"
        return select(ipid.folder / "db", f"SELECT {columns} FROM alert_log WHERE {where}")

    return replay


def test_hits_per_second_agrees_with_trace_cmd(full_db, report):
    pattern = r"(\d+)\.\d+: csd_queue_cpu: +cpu=(\d+) (?!.*irq_work).* func=(\w+)"
    found = (re.search(pattern, line) for line in report("full"))
    expected = Counter((int(m[1]), int(m[2]), m[3]) for m in found if m)

    rows = select(
        full_db,
        "SELECT start_usec / 1000000, cpu, function, sum(hits) FROM hits_per_second"
        " WHERE kind = 'call' AND function NOT NULL GROUP BY 1, 2, 3",
    )
    assert {row[:3]: row[3] for row in rows} == expected != {}


def test_hits_per_second_has_names_and_isolation(full_db):
    assert select(
        full_db,
        "SELECT cpu, isolated, unit, sum(hits) FROM hits_per_second"
        " WHERE comm = 'key-flipper' AND function = 'do_sync_core' GROUP BY 1, 2, 3",
    ) == [(1, 0, None, 6), (2, 1, None, 6), (3, 1, None, 6)]


def test_a_rule_fires_once_at_its_threshold(alerts):
    fired = alerts(f"{MSR_RULE}Comm=msr-reader\nHits=40\n", "msr")
    assert fired == [(3, "msr-reader", "__rdmsr_safe_on_cpu", 40)]


def test_a_rule_is_silent_one_hit_short(alerts):
    assert alerts(f"{MSR_RULE}Comm=msr-reader\nHits=41\n", "msr") == []


def test_a_cooldown_holds_back_repeats(alerts):
    assert alerts(f"{MSR_RULE}Comm=msr-reader\nHits=5\n", "msr", "comm") == [("msr-reader",)]


@pytest.mark.parametrize(("hits", "n_alerts"), [(30, 1), (31, 0)])
def test_ignored_hits_do_not_count(alerts, hits, n_alerts):
    assert len(alerts(f"{MSR_RULE}IgnoreComm=msr-reader\nHits={hits}\n", "msr")) == n_alerts


def test_a_rule_counts_each_of_its_cpus_apart(alerts):
    rule = "[Rule keys]\nCPUs=1,3\nComm=key-flipper\nFunction=do_sync_core\nHits=6\n"
    assert sorted(alerts(rule, "keys", "cpu, hits")) == [(1, 6), (3, 6)]


def test_the_built_in_rule_spares_idle_and_housekeeping_cpus(alerts):
    fired = alerts("[Daemon]\nIsolated=2-3\n", "isolated-ipi", "cpu, comm, victim")
    assert (2, "barrier") in {(cpu, comm) for cpu, comm, _ in fired}
    assert {cpu for cpu, _, _ in fired} == {2, 3}
    assert "[idle]" not in {victim for _, _, victim in fired}


def test_the_built_in_rule_can_be_turned_off(alerts):
    config = "[Daemon]\nIsolated=2-3\n[Rule isolated-ipi]\nEnabled=no\n"
    assert alerts(config, "isolated-ipi") == []
