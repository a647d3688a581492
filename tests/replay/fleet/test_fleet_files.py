# SPDX-License-Identifier: GPL-2.0-or-later
"""Which files of a fleet are read, which host each is from, and that no hit counts twice."""

import gzip
import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.fleet import DAY_S, EPOCH_S, Host, coverage_by_host, set_name
from support.history import change
from support.service import assert_one_line_error, pick, total
from vm import paths

FORMATS = paths.TOP / "tests/replay/formats"


def ask(ipictl, options="--db fleet"):
    answer = ipictl.json(f"top --by host --comm agent {options}")
    return {row["host"]: row["hits"] for row in answer["rows"]}, answer["coverage"]


def test_a_host_without_a_name_is_named_by_its_path(ipictl, store):
    files = ["a.db", "b/ipid.db", "c/var/lib/ipid/ipid.db", "site/d.example.sqlite", "e", "x.db"]
    for n, file in enumerate(files):
        store(Host(n).send("agent", n + 1), f"fleet/{file}", "named" if file == "x.db" else None)
    hits, coverage = ask(ipictl)
    assert hits == {"a": 1, "b": 2, "c": 3, "d.example": 4, "e": 5, "named": 6}
    assert (coverage["complete"], coverage["stray_files"]) == (True, 0)
    assert ask(ipictl, "--db fleet/a.db --db fleet/b --db fleet/a.db")[0] == {"a": 1, "b": 2}


def test_strays_are_passed_over_and_a_log_is_read(ipictl, store):
    folder = ipictl.folder / "fleet"
    live = store(Host(0).send("agent", 3), "live.db")
    store(Host(1).send("agent", 100), "fleet/.partial/b.db")
    with closing(sqlite3.connect(live)) as db:
        db.executescript("PRAGMA journal_mode = WAL; UPDATE buckets SET hits = 2 * hits")
        for suffix in "", "-wal", "-shm":
            shutil.copy(f"{live}{suffix}", folder / f"a.db{suffix}")
    (folder / "README").write_text("collected on Monday")
    (folder / "failed-fetch").mkdir()
    (folder / "loop").symlink_to(".")
    os.mkfifo(folder / "pipe")
    change(folder / "inventory", "CREATE TABLE hosts (name)")
    before = sorted(folder.iterdir())
    hits, coverage = ask(ipictl)
    assert (hits, coverage["complete"], coverage["stray_files"]) == ({"a": 6}, True, 4)
    assert coverage["notes"] == ["Passed over, as no database: fleet/README and 3 more."]
    assert sorted(folder.iterdir()) == before


def zero_the_buckets(path):
    with closing(sqlite3.connect(path)) as db:
        ((size,),) = db.execute("PRAGMA page_size")
        ((page,),) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'buckets'")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))


def dangle(path):
    path.unlink()
    path.symlink_to("nowhere")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (zero_the_buckets, "malformed"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("<html>404</html>"), "not an ipid database"),
        (lambda path: change(path, "PRAGMA user_version = 99"), "format 99"),
        (lambda path: change(path, "DROP TABLE coverage"), "coverage"),
        (lambda path: path.rename(f"{path}.gz"), "unpack it"),
        (lambda path: path.rename(f"{path}.sqlite.xz"), "unpack it"),
        (lambda path: path.rename(f"{path}.tar.gz"), "unpack it"),
        (lambda path: path.rename(f"{path}.zip"), "unpack it"),
        (lambda path: path.rename(f"{path}-wal"), "only its log"),
        (dangle, "link to nothing"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(ipictl, store, spoil, words):
    store(Host(0).send("agent", 1), "fleet/good.db")
    spoil(store(Host(1).send("agent", 2), "fleet/bad.db"))
    for verb in "top", "why", "noise":
        coverage = ipictl.json(f"{verb} --db fleet")["coverage"]
        assert (coverage["complete"], coverage["unread_files"]) == (False, 1)
        assert "fleet/bad.db" in coverage["notes"][0]
        assert words in coverage["notes"][0]
    assert ask(ipictl)[0] == {"good": 1}
    assert ask(ipictl, "--db fleet --ignore-host 'bad*'")[1]["complete"]


def test_an_unread_file_may_be_the_chosen_hosts(ipictl, store):
    store(Host(0).send("agent", 1), "a.db")
    hits, coverage = ask(ipictl, "--db a.db --db missing.db --host a")
    assert (hits, coverage["complete"]) == ({"a": 1}, False)


def test_many_failures_are_all_in_the_coverage(ipictl, store):
    store(Host(0).send("agent", 1), "fleet/good.db")
    for n in range(30):
        (ipictl.folder / f"fleet/bad-{n}.db").write_text("no")
    coverage = ask(ipictl)[1]
    assert sum(host["error"] is not None for host in coverage["hosts"]) == 30
    assert coverage["notes"][10].startswith("bad-10, bad-11, bad-12 and 17 more: Also left out")


def test_a_fleet_of_which_nothing_answers_is_an_error(ipictl):
    (ipictl.folder / "fleet").mkdir()
    assert_one_line_error(ipictl.run("top --db fleet"), "no ipid database")
    assert_one_line_error(ipictl.run("top --db a --db b"), "none of the 2", "cannot open a")


@pytest.mark.parametrize("backup_name", ["trade", None])
def test_a_backup_and_a_copy_count_once(ipictl, store, backup_name):
    host = Host().send("agent", 5).wait(10).tick(1)
    store(host, "fleet/monday.db", backup_name)
    latest = store(host.wait(10).send("agent", 2), "fleet/tuesday.db", "trade")
    # A restart after the backup.
    change(
        latest,
        f"CREATE TEMP TABLE span AS SELECT * FROM coverage; UPDATE span SET start_usec ="
        f" {EPOCH_S + 115}000007; UPDATE coverage SET end_usec = {EPOCH_S + 115}000007;"
        " INSERT INTO coverage SELECT * FROM span",
    )
    shutil.copy(latest, ipictl.folder / "fleet/copy.db")
    hits, coverage = ask(ipictl, "--db fleet --db fleet/copy.db")
    assert (hits, coverage["complete"], coverage["possible_copies"]) == ({"trade": 7}, True, 0)
    assert coverage["notes"] == ["trade: Its files overlap, and each moment counts once."]
    assert coverage["observed_usec"] // 10**6 == 20
    assert len(coverage["hosts"][0]["files"]) == 4


def test_a_backup_supplies_what_retention_has_dropped(ipictl, store):
    host = Host().send("agent", 1).stray("night", 9000).wait(DAY_S).send("agent", 2).tick(2)
    store(host, "fleet/backup.db", "trade")
    latest = store(host.wait(10).send("agent", 4).tick(3), "fleet/latest.db", "trade")
    midnight = (EPOCH_S + DAY_S) * 10**6
    change(
        latest,
        f"UPDATE coverage SET start_usec = {midnight};"
        + "".join(f"DELETE FROM {t}buckets WHERE start_usec < {midnight};" for t in ("", "local_")),
    )
    hits, coverage = ask(ipictl)
    assert (hits, coverage["complete"]) == ({"trade": 7}, True)
    assert coverage["observed_usec"] // 10**6 == DAY_S + 10
    assert ask(ipictl, f"--db fleet --since @{EPOCH_S + 200}")[0] == {"trade": 6}
    assert ask(ipictl, f"--db fleet --until @{EPOCH_S + 200}")[0] == {"trade": 1}
    (row,) = ipictl.rows("why --db fleet --comm agent --by host")
    assert (row["hits"], pick(row["senders"], "comm", "hits")) == (7, [("agent", 7)])
    # Each file has another leader.
    (row,) = ipictl.rows("noise --db fleet --cpu 2")
    assert (row["stolen_ns"], row["max_ns"], row["mostly"]) == (14_000, 9000, None)


def test_the_gap_between_a_hosts_files_was_not_watched(ipictl, store):
    store(Host(0, start_s=100).send("agent", 1), "fleet/november/trade.db")
    store(Host(1, start_s=700).send("agent", 2), "fleet/december/trade.db")
    hits, coverage = ask(ipictl)
    assert (hits, coverage["complete"]) == ({"trade": 3}, False)
    assert coverage["notes"][0].startswith("trade: Nothing was watched for 9 min 59 s")


def test_two_machines_with_one_name_both_count(ipictl, store):
    for n in range(2):
        store(Host(n).send("agent", n + 1).wait(1).tick(1), f"fleet/{n}.db", "localhost")
    hits, coverage = ask(ipictl, "--db fleet --host localhost")
    assert hits == {"localhost (fleet/0.db)": 1, "localhost (fleet/1.db)": 2}
    assert "the same name" in coverage["notes"][0]


def test_a_copy_under_another_name_counts_but_not_silently(ipictl, store):
    original = store(Host().send("agent", 3), "fleet/a.db")
    (ipictl.folder / "fleet/latest.db").symlink_to("a.db")
    assert ask(ipictl)[0] == {"a": 3}
    copy = shutil.copy(original, ipictl.folder / "fleet/b.db")
    for _ in range(2):
        hits, coverage = ask(ipictl)
        assert (list(hits.values()), coverage["possible_copies"]) == ([3, 3], 1)
        assert "fleet/b.db may be a copy of fleet/a.db" in ipictl.run("top --db fleet --csv").stderr
        set_name(original, "old-name")
        set_name(copy, "new-name")


def test_files_of_format_1_are_read_as_they_are(ipictl, store):
    store(Host().send("agent", 3), "fleet/new.db")
    old = gzip.decompress((FORMATS / "1-live.db.gz").read_bytes())
    (ipictl.folder / "fleet/old.db").write_bytes(old)
    written = json.loads((FORMATS / "1-live.json").read_text())["hits"]
    answer = ipictl.json("top --db fleet --by host")
    assert pick(answer["rows"], "host", "hits") == [("new", 4), ("old", written)]
    assert total(ipictl.rows("why --db fleet")) == 4 + written
    assert not coverage_by_host(ipictl.json("noise --db fleet"))["old"]["complete"]
    assert (ipictl.folder / "fleet/old.db").read_bytes() == old
