# SPDX-License-Identifier: GPL-2.0-or-later
"""Opposite filters, filters that can match nothing, and windows that count from their start."""

import json
import shlex

import pytest

from support import tables
from support.service import pick, total

READS = "--function '__rdmsr*'"
# Of the 70 reads in the capture, these are not msr-reader's.
OTHER_READS = 6 * 5


@pytest.mark.parametrize("option", tables.FIELDS)
def test_a_filter_and_its_opposite_split_the_hits(ipictl, local_history, option):
    field = option.replace("-", "_")
    local_history.add_usual()
    rows = ipictl.rows(f"top --db db --all --by {field}")
    first, *rest = rows
    glob = shlex.quote("-" if first[field] is None else str(first[field]))
    answer = ipictl.json(f"top --db db --all --by {field} --ignore-{option} {glob}")
    assert (answer["rows"], answer["coverage"]["ignored_hits"]) == (rest, first["hits"])


@pytest.mark.parametrize("verb", ["top", "why", "events", "hist", "noise", "check --max-hits 30"])
def test_each_verb_says_what_it_ignored(ipictl, local_history, verb):
    command = f"{verb} --db db --cpu 3 {READS} --ignore-comm 'msr-*'"
    assert ipictl.json(command)["coverage"]["ignored_hits"] == 40
    assert "40 hits are ignored" in ipictl.text(command)
    assert "ignored_hits" not in ipictl.json(f"{verb} --db db --cpu 3 --comm =1+1")["coverage"]


def test_diff_and_export_say_what_they_ignored(ipictl, full_db):
    filters = f"{READS} --ignore-comm msr-reader"
    answer = ipictl.json(f"diff {full_db} {full_db} {filters}")
    assert total(answer["rows"], "after_hits") == OTHER_READS
    assert answer["coverage"]["ignored_hits"] == 2 * 40
    page = ipictl.text(f"export --db {full_db} --format html {filters}")
    assert "--ignore-comm msr-reader" in page
    assert "ignored, as asked: 40." in page


def test_opposites_add_up(ipictl, top):
    rows = ipictl.rows(f"{top} {READS} --ignore-comm msr-reader,=1+1 --ignore-comm 'web worker-1'")
    assert total(rows) == OTHER_READS - 2 * 5


@pytest.mark.parametrize(
    "blind", ["--ignore-victim -", "--ignore-unit -", "--ignore-cause text-patch,unknown"]
)
def test_to_ignore_what_the_source_cannot_tell_apart_does_not_pass(ipictl, blind):
    result = ipictl.run(f"check --from captures/instance-v6.dat {blind} --max-hits 1000")
    assert (result.status, "can miss hits" in result.stdout) == (3, True)


def test_hits_with_a_folded_name_cannot_be_ignored_for_sure(ipictl, local_history):
    names = map(local_history.name, ("[other]", "msr-reader"))
    local_history.run("UPDATE senders SET comm = ? WHERE comm = ?", *names)
    gate = f"check --db db {READS} --max-hits {OTHER_READS} --ignore-comm"
    assert ipictl.run(f"{gate} '*o*her*'").status == 3
    assert ipictl.run(f"{gate} '[other]'").status == 0


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("--cause msr-raed", "did you mean msr-read?"),
        ("--ignore-cause msr-raed", "did you mean msr-read?"),
        ("--cause 'nothing*'", "there is no such cause"),
        ("--cause MSR-READ", "did you mean msr-read?"),
        ("--cause 'softirq-*'", "--all"),
        ("--irq 61", "--all"),
        ("--comm Barrier", "did you mean barrier?"),
        ("--comm 'BARR*'", "did you mean barrier?"),
        ("--comm systemd-journald", "did you mean systemd-journal?"),
        ("--comm \u201cbarrier\u201d", "did you mean barrier?"),
        ("--comm barrier\u00a0", "did you mean barrier?"),
        ("--comm \u200bbarrier", "did you mean barrier?"),
        ("--victim '<idle>'", "did you mean [idle]?"),
        ("--victim swapper/2", "did you mean [idle]?"),
        ("--function do_sync_core+0x0/0x30", "did you mean do_sync_core?"),
        ("--function do_sync_core.isra.0", "did you mean do_sync_core?"),
        ("--unit cron", "did you mean cron.service?"),
        ("--victim-unit cron", "--victim-unit 'cron' can match nothing"),
        ("--unit system.slice", "--cgroup"),
        ("--cgroup 'system.slice/*'", "did you mean /system.slice/*?"),
        ("--pod web-0", "takes an ID"),
        ("--unit radio/du-0", "--namespace and --pod-name"),
        ("--pod-name radio/du-0", "did you mean du-0?"),
        ("--container 4f2a", "did you mean 4f2a*?"),
        ("--comm barrier --ignore-comm 'b*'", "leaves out every hit"),
        ("--ignore-kind '*'", "leaves out every hit"),
    ],
)
def test_a_filter_that_can_match_nothing_does_not_pass(ipictl, local_history, typed, said):
    result = ipictl.run(f"check --db {local_history.path} --max-hits 1000 --json {typed}")
    answer = json.loads(result.stdout)
    assert (result.status, answer["verdict"]) == (3, "unknown")
    assert said in answer["unmatchable"]
    assert answer["unmatchable"] in answer["coverage"]["notes"]


@pytest.mark.parametrize(
    "typed",
    [
        "--comm turbostat",
        "--comm fifteen-letters",
        "--comm 'kworker/*'",
        "--cause 'livepatch,module-*'",
        "--unit cron.service",
        "--function never_called",
        "--container 0123456789ab",
        "--all --irq 61",
        "--comm 'x*' --ignore-comm xy",
        "--comm 'x*' --ignore-comm 'x?'",
        "--comm turbostat --ignore-kind tick",
    ],
)
def test_a_filter_that_could_have_matched_passes(ipictl, local_history, typed):
    answer = ipictl.json(f"check --db {local_history.path} --cpu 3 --max-hits 20 {typed}")
    assert "unmatchable" not in answer


def test_an_end_with_a_plus_counts_from_the_start(ipictl, full_db):
    """No stored second has hits on both sides of these edges, so they are not moved."""
    answer = ipictl.json(f"top --db {full_db} --since @100.123004 --until +1ms")
    assert pick([answer], "since_usec", "until_usec") == [(100_123_004, 100_124_004)]
    answer = ipictl.json(f"top --db {full_db} --since '1970-01-01 00:01:40.000001' --until +2us")
    assert pick([answer], "since_usec", "until_usec") == [(100_000_001, 100_000_003)]
    for window in "@447..+1s @448..", "--since @447 --until +2s @448", "--until +1s @448":
        answer = ipictl.json(f"diff --db {full_db} {window}")
        assert answer["before"]["until_usec"] == answer["after"]["since_usec"] == 448 * 10**6
