# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that are not what they should be: one line, the file untouched, and nothing left behind."""

import contextlib
import shutil
import sqlite3

import pytest

from support.service import assert_one_line_error


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def assert_refused(program, arguments, *words):
    before = contents(program.folder)
    assert_one_line_error(program.run(arguments), *words)
    assert contents(program.folder) == before


def run_sql(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


@pytest.fixture(params=["text", "capture", "other-database", "folder"])
def no_database(request, tmp_path, ipid):
    path = tmp_path / "wrong.db"
    if request.param == "text":
        path.write_text("Not a database.\n" * 100)
    elif request.param == "capture":
        shutil.copy(ipid.folder / "captures/full.dat", path)
    elif request.param == "other-database":
        run_sql(path, "CREATE TABLE notes (text); INSERT INTO notes VALUES ('keep me')")
    else:
        path.mkdir()
    return path.name


def test_a_file_that_is_no_ipid_database(ipictl, ipid, no_database):
    assert_refused(ipictl, f"top --db {no_database}", no_database, "ipid database")
    assert_refused(ipid, f"--from captures/full.dat --db {no_database}", no_database)


def test_reading_neither_creates_nor_fills_a_database(ipictl):
    assert_refused(ipictl, "top --db missing.db", "missing.db", "no such file")
    (ipictl.folder / "empty.db").touch()
    assert_refused(ipictl, "top --db empty.db", "empty.db", "ipid database")


def test_a_database_of_a_newer_format(ipictl, full_db):
    run_sql(shutil.copy(full_db, ipictl.folder / "newer.db"), "PRAGMA user_version = 9999")
    assert_refused(ipictl, "top --db newer.db", "9999", "upgrade")


def test_a_database_cut_short(ipictl, full_db):
    (ipictl.folder / "cut.db").write_bytes(full_db.read_bytes()[:8192])
    assert_refused(ipictl, "top --db cut.db", "cut.db")


@pytest.mark.parametrize("damage", ["missing", "empty", "text", "database", "cut", "folder"])
def test_a_file_that_is_no_capture(ipictl, ipid, full_db, damage):
    path = ipid.folder / "wrong.dat"
    data = {
        "empty": b"",
        "text": b"Dear support,\nthe trace is attached.\n",
        "database": full_db.read_bytes(),
        "cut": (ipid.folder / "captures/full.dat").read_bytes()[:300],
    }
    if damage == "folder":
        path.mkdir()
    elif damage != "missing":
        path.write_bytes(data[damage])
    assert_refused(ipictl, "top --from wrong.dat", "wrong.dat")
    assert_refused(ipid, "--from wrong.dat --db new.db", "wrong.dat")


def test_a_capture_without_ipi_events_leaves_no_database(ipid):
    (ipid.folder / "captures-not.txt").write_text("  app-7 [000] ..... 5.000001: task_exit: a\n")
    assert_refused(ipid, "--from captures-not.txt --db new.db", "captures-not.txt", "task_exit")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[Daemon]\nIsolatd=2\n", "Isolated"),
        ("[Daemon]\nIsolated=3-2\n", "backwards"),
        ("[Daemon]\nIsolated=4\n", "the last CPU is 3"),
        ("[Daemon]\nStacks=maybe\n", "maybe"),
        ("[Rule r]\nHits=many\n", "many"),
        ("[Rule r]\nWindow=10\nHits=1\n", "ambiguous"),
        ("[Daemon]\nno equals sign\n", "bad.conf"),
    ],
)
def test_a_bad_config_line(ipictl, ipid, config, words):
    (ipid.folder / "bad.conf").write_text(config)
    source = "--from captures/full.dat --config bad.conf"
    assert_refused(ipictl, f"top {source}", "bad.conf:2", words)
    assert_refused(ipid, f"{source} --db new.db", "bad.conf:2", words)


def test_a_missing_config(ipictl):
    assert_refused(ipictl, "top --from captures/full.dat --config missing.conf", "missing.conf")
