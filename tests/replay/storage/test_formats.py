# SPDX-License-Identifier: GPL-2.0-or-later
"""Databases of format 1, from formats/, give their answers before and after conversion."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.history import digest_views, select
from support.release import released_part
from support.service import between, total
from vm import paths

FORMATS = paths.TOP / "tests/replay/formats"
SCHEMA = "SELECT name, sql FROM sqlite_schema ORDER BY name"


def unpack(name, folder):
    path = folder / f"{name}.db"
    path.write_bytes(gzip.decompress((FORMATS / f"1-{name}.db.gz").read_bytes()))
    return path


def convert(bindir, path):
    subprocess.run([bindir / "tests/replay/ipid-open-store", path], check=True)
    assert select(path, "PRAGMA user_version") == [(2,)]


@pytest.fixture(params=["as-written", "converted"])
def sample(request, bindir, tmp_path):
    def prepare(name):
        path = unpack(name, tmp_path)
        if request.param == "converted":
            convert(bindir, path)
        return path

    return prepare


@pytest.fixture(scope="module")
def released():
    """What the release gave for 1-daemon.db."""
    return json.loads(gzip.decompress((FORMATS / "1-daemon.json.gz").read_bytes()))


def drop_small_changes(rows):
    """The release called 5 hits against 5, or against 4, a change."""
    for row in rows:
        if row["change"] in ("grown", "shrunk") and abs(row["after_hits"] - row["before_hits"]) < 2:
            del row["change"]


def read_csv(text):
    """A cell can be a list of objects."""
    rows = csv.reader(text.splitlines())
    return [[json.loads(x) if x.startswith("[{") else x for x in row] for row in rows]


def assert_same_output(question, new, old):
    # The release blamed the kernel's thread for what another had asked of it.
    old = old.replace("migration/0 →", "an unknown asker → migration/0 →")
    if "--json" in question:
        new, old = json.loads(new), json.loads(old)
        if "columns" in old:
            del new["columns"][len(old["columns"]) :]
        if question.startswith("alerts"):
            # The release did not say that a cooldown may hide hits from the window.
            notes = new["coverage"]["notes"]
            notes[:] = [note for note in notes if "was in a cooldown" not in note]
        if question.startswith("diff"):
            drop_small_changes(old["rows"])
        assert released_part(new, old) == old, question
    elif "--csv" in question:
        new, old = map(read_csv, (new, old))
        assert released_part([row[: len(old[0])] for row in new], old) == old, question
    elif question == "metrics":
        assert set(old.splitlines()) <= set(new.splitlines())
    else:
        assert new == old, question


def test_each_verb_answers_as_the_release_did(ipictl, sample, released):
    path = sample("daemon")
    before = path.read_bytes()
    assert len(released["answers"]) > 100
    for question, old in released["answers"].items():
        new = ipictl.run(f"{question} --db {path}")
        assert new.status == old["status"], question
        assert_same_output(question, new.stdout, old["stdout"])
    assert path.read_bytes() == before


def test_each_released_view_keeps_its_columns_and_rows(sample, released):
    views = digest_views(sample("daemon"))
    assert len(released["views"]) == 7
    for view, (columns, rows, digest) in released["views"].items():
        assert rows > 0
        assert views[view] == [columns, rows, digest]


def test_a_new_file_has_the_schema_of_a_converted_one(bindir, full_db, tmp_path):
    path = unpack("daemon", tmp_path)
    convert(bindir, path)
    assert select(full_db, SCHEMA) == select(path, SCHEMA)


def test_cost_is_judged_for_each_part_of_one_span(ipictl, sample):
    """The daemon was restarted with Cost=no, yes and no, and was sent 30 barriers each time."""
    path = sample("cost")
    assert select(path, "SELECT count(*) FROM coverage") == [(1,)]
    windows = json.loads((FORMATS / "1-cost.json").read_text())
    for window, had_cost in zip(windows, [False, True, False], strict=True):
        options = f"--db {path} {between(*window)} --function ipi_mb"
        answer = ipictl.json(f"top {options} --victim trader")
        assert (total(answer["rows"]), answer["coverage"]["complete"]) == (30 * had_cost, had_cost)
        answer = ipictl.json(f"top {options}")
        assert (total(answer["rows"]), answer["coverage"]["complete"]) == (30, True)
        assert answer["coverage"]["notes"] == []


def test_a_sum_of_time_says_if_cost_was_on_for_a_part_of_one_span(ipictl, sample):
    path = sample("cost")
    without, timed, later = json.loads((FORMATS / "1-cost.json").read_text())
    note = "Stolen time was measured in only a part of this window, so it may be too low."
    coverage = ipictl.json(f"top --db {path} {between(without[0], timed[1])}")["coverage"]
    assert (coverage["complete"], coverage["notes"]) == (True, [note])
    sides = [between(*window).split() for window in ((without[0], timed[1]), later)]
    windows = " ".join("..".join(side[1::2]) for side in sides)
    coverage = ipictl.json(f"diff --db {path} {windows} --function ipi_mb")["coverage"]
    assert (coverage["complete"], coverage["notes"]) == (True, [f"Before: {note}"])


def test_a_reader_leaves_the_log_of_a_killed_writer_as_it_is(ipictl, tmp_path):
    path = unpack("daemon", tmp_path)
    writer = f"""
import os, sqlite3
db = sqlite3.connect({str(path)!r}, isolation_level=None)
db.executescript("PRAGMA journal_mode = WAL; UPDATE names SET text = 'heir' WHERE text = 'trader'")
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", writer], check=True)
    files = path, path.with_name(f"{path.name}-wal")
    before = [file.read_bytes() for file in files]
    assert "heir" in ipictl.run(f"top --db {path} --by victim").stdout
    assert [file.read_bytes() for file in files] == before


def test_a_read_only_file_in_a_read_only_folder_is_read_as_it_is(bindir, released):
    question = "top  --victim trader --json"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program, path = shutil.copy(bindir / "ipictl", folder), unpack("daemon", folder)
        before = {file: file.read_bytes() for file in folder.iterdir()}
        path.chmod(0o444)
        folder.chmod(0o555)
        # Modes do not bind root.
        user = "nobody" if path.owner() == "root" else None
        command = [program, *question.split(), "--db", path]
        output = subprocess.check_output(command, text=True, user=user, env={"TZ": "UTC"})
        assert_same_output(question, output, released["answers"][question]["stdout"])
        assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize("name", ["capture", "live"])
def test_every_verb_and_view_reads_all_of_it(ipictl, name):
    path = unpack(name, ipictl.folder)
    assert select(path, "PRAGMA integrity_check") == [("ok",)]
    for (view,) in select(path, "SELECT name FROM sqlite_schema WHERE type = 'view'"):
        assert select(path, f"SELECT * FROM {view}") or name == "live"
    ((hits,),) = select(path, "SELECT sum(hits) FROM hits_per_day")
    for verb, column in ("top", "hits"), ("why", "hits"), ("hist --of time", "count"):
        assert total(ipictl.rows(f"{verb} --db {path}"), column) == hits
    for verb in "events", "alerts", "rules", "cpus", "hist --of stolen", "hist --of gap":
        assert ipictl.rows(f"{verb} --db {path}") or name == "live"
    assert ipictl.json(f"status --db {path}")["source"] == name


def test_the_capture_has_its_hits_stacks_and_alerts(ipictl, report):
    path = unpack("capture", ipictl.folder)
    sent = sum("csd_queue_cpu:" in line and "func=__rdmsr" in line for line in report("full"))
    options = f"--db {path} --function '__rdmsr*'"
    assert total(ipictl.rows(f"top {options}")) == sent > 0
    assert any(row["stack"] for row in ipictl.rows(f"events {options}"))
    assert total(ipictl.rows(f"alerts --db {path} --rule msr")) == sent


def test_the_long_history_has_its_totals(ipictl, sample):
    path = sample("live")
    written = json.loads((FORMATS / "1-live.json").read_text())
    answer = ipictl.json(f"top --db {path} --by comm")
    assert answer["coverage"]["complete"]
    assert answer["coverage"]["observed_usec"] == written["until_usec"] - written["since_usec"]
    assert total(answer["rows"]) == written["hits"]
    assert total(answer["rows"], "stolen_ns") == written["stolen_ns"]
    assert {"[other]", "agent-0"} <= {row["comm"] for row in answer["rows"]}
    assert total(ipictl.rows(f"hist --db {path} --of stolen"), "count") == written["hits"]
    assert not ipictl.json(f"top --db {path} --comm agent-0")["coverage"]["complete"]
