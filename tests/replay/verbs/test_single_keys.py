# SPDX-License-Identifier: GPL-2.0-or-later
"""--by pid, tid and stack, and the filters on ids. A capture knows only some processes."""

import re
from collections import Counter

import pytest

from support.service import assert_one_line_error, pick, total

READS = "--function __rdmsr_safe_on_cpu"


@pytest.fixture
def reads(report):
    pattern = r"-(\d+) +\[\d+\] .* csd_queue_cpu: .* func=__rdmsr"
    return Counter(int(m[1]) for line in report("full") if (m := re.search(pattern, line)))


def test_each_thread_has_a_row(ipictl, full_db, reads):
    answer = ipictl.json(f"top --db {full_db} {READS} --by tid")
    assert dict(pick(answer["rows"], "tid", "hits")) == reads
    assert not answer["sampled"]
    assert ipictl.run(f"top --db {full_db} {READS} --by tid").stdout.split().count("TID") == 1


@pytest.mark.parametrize("form", ["--tid {},{}", "--tid '{} {}'", "--tid {} --tid={}"])
def test_a_list_of_threads(ipictl, full_db, reads, form):
    first, second = sorted(reads)[:2]
    chosen = f"--db {full_db} {READS} {form.format(first, second)}"
    hits = reads[first] + reads[second]

    assert total(ipictl.rows(f"top {chosen}")) == total(ipictl.rows(f"why {chosen}")) == hits
    assert len(ipictl.rows(f"events {chosen}")) == hits
    others = ipictl.json(f"top {chosen.replace('--tid', '--ignore-tid')}")
    assert total(others["rows"]) == reads.total() - hits
    assert others["coverage"]["ignored_hits"] == hits


def test_each_stack_has_a_row(ipictl, full_db):
    chosen = f"--db {full_db} --comm msr-reader,barrier,unmapper"
    stacks = Counter(tuple(row["stack"] or ()) for row in ipictl.rows(f"events {chosen}"))
    rows = ipictl.rows(f"top {chosen} --by stack")

    assert {tuple(row["stack"] or ()): row["hits"] for row in rows} == stacks
    assert len(stacks) >= 3


def test_a_storm_whose_hits_were_not_all_kept_is_a_sample(ipictl):
    answer = ipictl.json("top --from captures/lost.dat --comm flood --by tid")
    whole = total(ipictl.rows("top --from captures/lost.dat --comm flood"))
    assert total(answer["rows"]) == whole or (answer["sampled"] and answer["coverage"]["notes"])


@pytest.mark.parametrize("value", ["gw", "0", "-3", "12.5", "''", "99999999999"])
def test_what_is_no_id_is_refused(ipictl, full_db, value):
    assert_one_line_error(ipictl.run(f"top --db {full_db} --pid={value}"), "--pid", status=2)


@pytest.mark.parametrize("verb", ["top", "events", "why"])
def test_a_filter_on_what_a_capture_lacks_is_incomplete(ipictl, full_db, verb):
    # The shell was there before the recording, so no event tells its process.
    (shell,) = ipictl.rows(f"top --db {full_db} --comm bash --by pid,tid --limit 1")
    assert shell["pid"] is None
    for unknown in ("--caller main", f"--pid {shell['tid']}"):
        answer = ipictl.json(f"{verb} --db {full_db} {unknown}")
        assert (answer["rows"], answer["coverage"]["complete"]) == ([], False), unknown
