# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl why, on captures."""

import contextlib
import csv
import io
import json
import re
import shlex
import shutil
import sqlite3

import pytest

from support.service import pick
from support.terminal import on_a_terminal
from vm import paths

CATALOGUE = paths.TOP / "data/causes.conf"
READS = "--function __rdmsr_safe_on_cpu"
FLIPS = "--comm key-flipper --function do_sync_core"


@pytest.fixture
def why(full_db):
    return f"why --db {full_db}"


@pytest.fixture
def altered(ipictl, full_db):
    def alter(sql, *values):
        copy = ipictl.folder / "db"
        if not copy.exists():
            shutil.copy(full_db, copy)
        with contextlib.closing(sqlite3.connect(copy)) as db, db:
            db.execute(sql, values)
        return f"why --db {copy}"

    return alter


def test_a_static_key_flip(ipictl, why):
    (row,) = ipictl.rows(f"{why} --isolated {FLIPS}")
    assert pick([row], "cause", "hits", "ipis", "cpus") == [("static-key", 12, 12, "2-3")]
    assert row["chain"] == "key-flipper → static key → CPUs 2-3"
    assert pick(row["senders"], "comm", "unit", "via", "hits") == [("key-flipper", None, None, 12)]
    assert "sysctl_schedstats" in row["stack"]
    assert row["stolen_ns"] > 0
    entry = CATALOGUE.read_text().partition("[Cause static-key]")[2].partition("[Cause ")[0]
    for key in ("Explanation", "Remedy"):
        assert row[key.lower()] == " ".join(re.findall(f"^{key}=(.*)", entry, re.MULTILINE))


def test_causes_are_ranked_and_leave_no_hit_out(ipictl, why, top):
    rows = ipictl.rows(why)
    assert [row["hits"] for row in rows] == sorted((row["hits"] for row in rows), reverse=True)
    columns = ("cause", "hits", "ipis", "stolen_ns")
    assert pick(rows, *columns) == pick(ipictl.rows(f"{top} --by cause"), *columns)
    assert all(row["explanation"] and row["remedy"] for row in rows)

    cut = ipictl.json(f"{why} --limit 1")
    assert (cut["rows"], cut["truncated"]) == (rows[:1], True)


def test_only_the_main_senders_are_listed(ipictl, why):
    (row,) = ipictl.rows(f"{why} {READS}")
    assert [sender["hits"] for sender in row["senders"]] == [40, 5, 5, 5, 5]
    assert row["senders"][0]["comm"] == "msr-reader"
    assert "others: 10 hits" in ipictl.text(f"{why} {READS}")


def test_unknown_names_its_functions_and_its_chain_keeps_to_one_sender(ipictl, altered):
    why = altered("UPDATE senders SET cause = 0")
    (row,) = ipictl.rows(f"{why} --comm barrier,msr-reader --function 'ipi_mb,__rdmsr*'")
    assert pick([row], "cause", "hits", "cpus", "settings") == [("unknown", 90, "2-3", [])]
    assert "ipi_mb, __rdmsr_safe_on_cpu." in row["explanation"]
    assert re.fullmatch("barrier → .* → CPU 2", row["chain"])
    assert any("membarrier" in frame for frame in row["stack"])


def test_a_cause_that_left_the_catalogue_is_admitted(ipictl, altered):
    (row,) = ipictl.rows(f"{altered('DELETE FROM facts WHERE key = ?', 'causes')} {FLIPS}")
    assert row["cause"] == "static-key"
    assert "no longer" in row["explanation"]
    assert "do_sync_core" in row["explanation"]


def test_a_file_reads_no_setting_and_steers_no_terminal(ipictl, altered):
    knob = ipictl.folder / "knob"
    knob.write_text("of this machine")
    entry = {"step": "s", "explanation": "\x1b[2J", "remedy": "r", "settings": [str(knob)]}
    why = altered(
        "UPDATE facts SET value = ? WHERE key = 'causes'", json.dumps({"static-key": entry})
    )
    (row,) = ipictl.rows(f"{why} {FLIPS}")
    assert row["settings"] == [{"file": str(knob), "value": None}]
    text = ipictl.text(f"{why} {FLIPS}")
    assert f"Settings  {knob}\n" in text
    assert "\x1b" not in text


def test_without_a_function_the_callsite_tells_the_cause(ipictl):
    send = "callback=generic_smp_call_function_single_interrupt+0x0/0x20"
    (ipictl.folder / "sends.txt").write_text(
        "".join(
            f"a-7 [001] ...1. 12.{i}00000: ipi_send_cpu: cpu=5 callsite={callsite}+0x8/0xd {send}\n"
            for i, callsite in enumerate(["ttwu_queue_wakelist", "rdmsr_safe_on_cpu", "other"])
        )
    )
    rows = ipictl.rows("why --from sends.txt")
    assert pick(rows, "cause", "hits") == [("msr-read", 1), ("remote-wakeup", 1), ("unknown", 1)]


def test_a_file_offers_every_remedy_and_says_that_it_cannot_choose(ipictl, altered):
    knob = ipictl.folder / "knob"
    knob.write_text("1")
    remedies = [
        {"name": "a", "text": "A.", "in_force": [f"{knob} is 1"]},
        {"name": "b", "text": "B.", "if": [f"{knob} is 0"]},
    ]
    catalogue = json.dumps({"static-key": {"explanation": "e", "remedies": remedies}})
    why = altered("UPDATE facts SET value = ? WHERE key = 'causes'", catalogue)
    (row,) = ipictl.rows(f"{why} {FLIPS}")
    assert row["remedy"].startswith("(1) A. (2) B. What is in force already is unknown")


def test_without_stacks_the_cause_is_the_general_one(ipictl):
    query = f"why --from captures/instance-v6.dat {FLIPS}"
    (row,) = ipictl.rows(query)
    assert pick([row], "cause", "hits", "stack", "stolen_ns") == [("text-patch", 18, None, None)]
    assert "none was kept" in ipictl.text(query)


@pytest.mark.parametrize(("locale", "arrow"), [("C.UTF-8", "→"), ("C", "->")])
def test_paragraphs_fit_the_terminal(ipictl, why, locale, arrow):
    ipictl.environment["LC_ALL"] = locale
    query = f"{why} --isolated {FLIPS}"
    title, *body, _coverage = on_a_terminal(ipictl, query, columns=60).splitlines()
    assert title.startswith("static-key: 12 hits on CPUs 2-3, 12 IPIs, ")
    assert body[0] == f"  Chain     key-flipper {arrow} static key {arrow} CPUs 2-3"
    assert max(len(line) for line in body if "/" not in line) <= 60
    (row,) = ipictl.rows(query)
    assert " ".join(row["remedy"].split()) in " ".join(" ".join(body).split())


def test_csv_holds_senders_as_json(ipictl, why):
    (record,) = csv.DictReader(io.StringIO(ipictl.text(f"{why} {READS} --csv"), newline=""))
    assert json.loads(record["senders"]) == ipictl.rows(f"{why} {READS}")[0]["senders"]


def test_no_hits_is_a_success(ipictl, why, top):
    assert ipictl.text(f"{why} --comm nobody").startswith("no hits matched\n")
    assert "ipictl why" not in ipictl.text(f"{top} --comm nobody")


def test_top_ends_with_a_command_that_works(ipictl, full_db):
    copy = shutil.copy(full_db, ipictl.folder / "it's a db")
    last = ipictl.text(f"top --db {shlex.quote(str(copy))} {READS}").splitlines()[-1]
    (command,) = re.findall(
        r"nothing lost\..* `ipictl (why --cpu 3 .*)` says what to change\.$", last
    )
    assert "msr-reader" in ipictl.text(command)


def test_top_does_not_point_to_input_that_is_used_up(ipictl):
    with (ipictl.folder / "captures/full.dat").open("rb") as capture:
        table = ipictl.text(f"top --from - {READS}", stdin=capture)
    assert table.endswith("`ipictl why --cpu 3 --from CAPTURE` says what to change.\n")


def test_folded_senders_are_called_other_once(ipictl, altered):
    altered("INSERT OR IGNORE INTO names (text) VALUES ('[other]')")
    other = "(SELECT id FROM names WHERE text = '[other]')"
    folded = ", ".join(f"{key} = {other}" for key in ("comm", "unit", "pod", "container", "via"))
    text = ipictl.text(f"{altered(f'UPDATE senders SET {folded}')} {READS}")
    assert re.search(r"(?m)^  Senders +\[other\]( \([^)]*\))?: \d+ hits$", text)
    assert text.count("[other]") == 2


@pytest.mark.parametrize(
    ("causes", "notes"),
    [
        ("msr-raed", ["There is no cause 'msr-raed'; did you mean msr-read?"]),
        ("msr-read,zzzzzzzz", ["There is no cause 'zzzzzzzz'."]),
        ("tlb-exit,unknown,-,[other],msr-*", []),
    ],
)
def test_a_cause_that_does_not_exist_gets_a_note(ipictl, why, top, causes, notes):
    for verb in why, top:
        coverage = ipictl.json(f"{verb} --cause '{causes}'")["coverage"]
        assert coverage["complete"]
        assert [note for note in coverage["notes"] if "no cause" in note] == notes


def test_a_cause_that_only_the_history_has_gets_no_note(ipictl, altered):
    why = altered("UPDATE names SET text = 'retired' WHERE text = 'msr-read'")
    text = ipictl.text(f"{why} --cause retired")
    assert text.startswith("retired: ")
    assert "There is no cause" not in text
