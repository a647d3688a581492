# SPDX-License-Identifier: GPL-2.0-or-later
"""Which answers take in local hits, and how far those can be trusted."""

import json
import shutil

import pytest

from support.local_history import LOCAL_FEATURES

LOCAL_HITS = 1337
RELEASED = [
    "top",
    "top --by victim --isolated",
    "top --kind '*'",
    "top --kind 'irq*'",
    "top --cause 'tick-*'",
    "top --cause unknown",
    "top --comm backup",
    "top --since @447.5 --until @447.8",
    "events",
    "events --limit 3",
    "events --sort stolen --limit 3",
    "why",
    "hist",
    "hist --of gap",
    "hist --of time",
    "cpus",
    "alerts",
    "diff @447.6",
    "check --max-hits 700",
    "check --max-hits 10",
    "check --cpu 3 --max-stolen 20ms",
]


@pytest.fixture
def history(local_history):
    local_history.add_usual()
    return local_history


def hits(ipictl, options):
    return sum(row["hits"] for row in ipictl.rows(f"top --db db {options}"))


def coverage(ipictl, options):
    return ipictl.json(f"top --db db {options}")["coverage"]


def last_line(ipictl, command):
    return ipictl.text(f"{command} --db db").splitlines()[-1]


def test_released_questions_keep_their_answers(ipictl, local_history):
    shutil.copy(ipictl.folder / "db", ipictl.folder / "plain.db")
    local_history.add_usual()
    local_history.lose(3, events=5, interrupts=9)
    local_history.record("3", off=["nmis"])
    local_history.run("INSERT INTO local_thinned VALUES (86400000000, 0)")

    def without_local_counts(value):
        added = {"other_interruptions", "untraced_interrupts", "noise_cpus", "summary"}
        return {key: item for key, item in value.items() if key not in added}

    for question in RELEASED:
        csv, text = (
            [ipictl.run(f"{question} {form} --db {db}") for db in ("plain.db", "db")]
            for form in ("--csv", "--json")
        )
        assert (csv[0].status, csv[0].stdout) == (csv[1].status, csv[1].stdout), question
        assert csv[0].stdout, question
        plain, mixed = (json.loads(r.stdout, object_hook=without_local_counts) for r in text)
        assert plain == mixed, question


def test_all_adds_the_local_hits_to_every_verb(ipictl, history):
    sent = hits(ipictl, "")
    assert hits(ipictl, "--all") == sent + LOCAL_HITS
    for verb in ("why", "cpus"):
        assert sum(row["hits"] for row in ipictl.rows(f"{verb} --db db --all")) == sent + LOCAL_HITS
    assert ipictl.json("hist --db db --all --of time")["count"] == sent + LOCAL_HITS
    spread = ipictl.json("hist --db db --all")
    assert spread["count"] + spread["unmeasured"] == sent + LOCAL_HITS
    events = ipictl.json("events --db db --all")
    assert (events["kept_hits"], events["dropped_hits"]) == (sent + 5, LOCAL_HITS - 5)
    changes = ipictl.rows("diff db db --all --by irq")
    assert {(row["irq"], row["after_hits"]) for row in changes} >= {(61, 200)}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--kind tick", 1000),
        ("--kind tick,irq", 1200),
        ("--cause stray-task", 100),
        ("--all --cause 'tick-r*'", 1000),
        ("--all --irq 61", 200),
        ("--all --irq '6*' --cpu 2", 0),
        ("--cause 'stray-*'", 0),
        ("--function odd_callback --cause unknown", 0),
    ],
)
def test_only_an_exact_name_brings_them_in(ipictl, history, options, expected):
    assert hits(ipictl, options) == expected


@pytest.mark.parametrize(
    ("options", "words"), [("--kind 'ti*'", "add --all"), ("--all --irq eth0", "not a number")]
)
def test_a_filter_that_could_only_give_zero_is_refused(ipictl, history, options, words):
    result = ipictl.run(f"top --db db {options}")
    assert (result.status, result.stdout) == (2, "")
    assert words in result.stderr


def test_irq_is_a_number_and_new_columns_go_last(ipictl, history):
    (row,) = ipictl.rows("top --db db --kind irq --by irq")
    assert (row["irq"], row["interrupts"], row["ipis"]) == (61, 200, 0)
    assert [row["irq"] for row in ipictl.rows("events --db db --kind irq")] == [61]
    for verb, released_last in (("top", "tid"), ("why", "settings"), ("cpus", "kernel_ipis")):
        header = ipictl.text(f"{verb} --db db --csv").splitlines()[0]
        assert f",{released_last},interrupts" in header
    assert "INTERRUPTS" not in ipictl.text("top --db db") + ipictl.text("cpus --db db")
    assert {"INTERRUPTS", "KIND"} < set(ipictl.text("top --db db --all").split())
    assert "KIND" in ipictl.text("events --db db --all").split()
    columns = ipictl.text("status --db db --csv").splitlines()[0].split(",")
    later = columns[columns.index("coverage.notes") + 1 :]
    assert {"noise_cpus", "lost_local_events", "features.timers.available"} < set(later)


def test_an_answer_counts_what_it_left_out(ipictl, history):
    assert coverage(ipictl, "")["other_interruptions"] == LOCAL_HITS
    assert coverage(ipictl, "--cpu 2 --comm nobody")["other_interruptions"] == 7
    assert coverage(ipictl, "--isolated --since @448")["other_interruptions"] == 0
    assert coverage(ipictl, "--isolated --all")["other_interruptions"] == 0
    assert coverage(ipictl, "--cpu 0")["other_interruptions"] is None
    assert coverage(ipictl, "--since @448")["other_interruptions"] is None
    for verb in ("top", "events", "why", "hist", "cpus"):
        assert "1337 other interruptions are left out; --all shows" in last_line(ipictl, verb)
    assert "left out" not in last_line(ipictl, "top --all") + last_line(ipictl, "alerts")


def test_check_judges_them_only_with_all(ipictl, history):
    command = "check --db db --cpu 3 --max-hits 500"
    sent, everything = ipictl.run(command), ipictl.run(f"{command} --all")
    assert (sent.status, everything.status) == (0, 2)
    assert "1330 other interruptions not judged without --all" in sent.stdout.splitlines()[0]
    assert "not judged" not in everything.stdout
    assert ipictl.run("check --db db --all --cpu 3 --max-hits 5000").status == 0
    assert ipictl.run("check --db db --all --cpu 0 --max-hits 5000").status == 3


@pytest.mark.parametrize("cause", ["Cost=no", "Noise=no", "new events wait for a stop and a start"])
def test_unrecorded_time_gives_its_reason_and_the_kernels_count(ipictl, local_history, cause):
    local_history.record("", off=LOCAL_FEATURES, cause=cause)
    local_history.kernel_counted(3, 1022)
    local_history.kernel_counted(0, 5000)
    everything, sent = coverage(ipictl, "--all --isolated"), coverage(ipictl, "--isolated")
    assert (everything["complete"], sent["complete"], sent["notes"]) == (False, True, [])
    assert everything["untraced_interrupts"] == sent["untraced_interrupts"] == 1022
    assert sent["other_interruptions"] is None
    (note,) = everything["notes"]
    assert all(words in note for words in ("CPUs 2-3", "1022", cause))
    assert "The kernel counted 1022 more interrupts" in last_line(ipictl, "top --isolated")
    assert "1022" in ipictl.text("check --db db --isolated --max-hits 999").splitlines()[0]


def test_a_cpu_outside_noise_points_at_the_setting(ipictl, history):
    assert coverage(ipictl, "--all --isolated")["complete"]
    (note,) = coverage(ipictl, "--all")["notes"]
    assert "CPUs 0-1" in note
    assert "Noise=" in note


@pytest.mark.parametrize(
    ("loss", "key"), [("events", "lost_events"), ("interrupts", "untraced_interrupts")]
)
def test_a_local_loss_concerns_its_own_cpu(ipictl, history, loss, key):
    history.lose(3, **{loss: 12})
    lossy = coverage(ipictl, "--all --cpu 3")
    assert (lossy["complete"], lossy[key]) == (False, 12)
    assert "12" in lossy["notes"][0]
    assert coverage(ipictl, "--all --cpu 2")["complete"]
    assert coverage(ipictl, "--cpu 3")["complete"]
    intervals = ipictl.rows("hist --db db --all --of time --cpu 3")
    assert [row["complete"] for row in intervals] == [False, True]


def test_a_kind_that_nothing_vouches_for_is_no_zero(ipictl, history):
    history.record("2-3", off=["nmis"], cause="no such event")
    remarked = coverage(ipictl, "--all --isolated")
    assert remarked["complete"]
    assert remarked["notes"] == ["ipid could not see these kinds: nmi (no such event)."]
    assert not coverage(ipictl, "--isolated --kind nmi")["complete"]
    history.record("2-3", off=["preemptions"])
    assert not coverage(ipictl, "--all --isolated")["complete"]
    assert coverage(ipictl, "--isolated --kind tick")["complete"]


def test_a_capture_is_judged_by_the_events_that_it_holds(ipictl, history):
    history.run("UPDATE facts SET value = 'capture' WHERE key = 'source'")
    history.record("0-3", off=["nmis", "preemptions"], cause="the capture holds none")
    partial = coverage(ipictl, "--all")
    assert (partial["complete"], partial["untraced_interrupts"]) == (True, None)
    assert partial["notes"] == ["The capture has no events of these kinds: nmi, preempt."]
    assert not coverage(ipictl, "--kind preempt")["complete"]
    history.describe_cause("stray-task", kinds=["preempt"])
    history.describe_cause("device-irq", kinds=["irq"])
    assert not coverage(ipictl, "--cause stray-task")["complete"]
    assert coverage(ipictl, "--cause device-irq")["complete"]
    empty = ipictl.json("top --all --from captures/sends-only.dat")["coverage"]
    assert (empty["complete"], empty["other_interruptions"]) == (False, None)
    assert any("no events of ticks" in note for note in empty["notes"])


def test_local_hits_need_no_stacks(ipictl, history):
    history.record("2-3", off=["stacks", "calls_without_ipi", "timely_names"])
    assert coverage(ipictl, "--isolated --cause device-irq")["complete"]
    assert coverage(ipictl, "--isolated --kind timer --comm nobody")["complete"]


def test_a_slip_in_a_local_cause_gets_a_suggestion(ipictl, history):
    assert "did you mean stray-task?" in last_line(ipictl, "top --cause stray-tsak")


def test_alerts_are_shown_whatever_their_kind(ipictl, history):
    sender = history.add_sender({"kind": "irq", "irq": 61})
    history.run("UPDATE alerts SET sender = ? WHERE id = 1", sender)
    assert [row["irq"] for row in ipictl.rows("alerts --db db") if row["kind"] == "irq"] == [61]
    assert len(ipictl.rows("alerts --db db --kind 'i?q'")) == 1
