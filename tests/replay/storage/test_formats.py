# SPDX-License-Identifier: GPL-2.0-or-later
"""Databases as format 1 wrote them, made by formats/make, still give their answers."""

import contextlib
import gzip
import json
import sqlite3

import pytest

from support.service import total
from vm import paths

FORMATS = paths.TOP / "tests/replay/formats"


def unpack(name, folder):
    path = folder / f"{name}.db"
    path.write_bytes(gzip.decompress((FORMATS / f"1-{name}.db.gz").read_bytes()))
    return path


def select(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def test_the_schema_is_that_of_format_1(full_db, tmp_path):
    """A change of the schema needs a new format, and a step in schema_steps."""
    sql = "SELECT name, sql FROM sqlite_schema ORDER BY name"
    assert select(full_db, sql) == select(unpack("live", tmp_path), sql)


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


def test_the_long_history_has_its_totals(ipictl):
    path = unpack("live", ipictl.folder)
    written = json.loads((FORMATS / "1-live.json").read_text())
    answer = ipictl.json(f"top --db {path} --by comm")
    assert answer["coverage"]["complete"]
    assert answer["coverage"]["observed_usec"] == written["until_usec"] - written["since_usec"]
    assert total(answer["rows"]) == written["hits"]
    assert total(answer["rows"], "stolen_ns") == written["stolen_ns"]
    assert {"[other]", "agent-0"} <= {row["comm"] for row in answer["rows"]}
    assert total(ipictl.rows(f"hist --db {path} --of stolen"), "count") == written["hits"]
    assert not ipictl.json(f"top --db {path} --comm agent-0")["coverage"]["complete"]
