# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl export: where it writes, traces, folded stacks and copies of a file."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from support.history import change, move_to_the_present
from support.service import assert_one_line_error, total
from support.trace_events import read_trace

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
BARRIERS = "--comm barrier --function ipi_mb"


@pytest.fixture
def db(ipictl, full_db):
    return Path(shutil.copy(full_db, ipictl.folder / "db"))


def trace_of(ipictl, options):
    return read_trace(ipictl.text(f"export --format perfetto {options}"))


def events(trace, category):
    return [event for event in trace["traceEvents"] if event["cat"] == category]


def folded(ipictl, options):
    result = ipictl.run(f"export --format folded {options}")
    assert result.status == 0, result
    lines = [line.split(" ") for line in result.stdout.splitlines()]
    return {tuple(stack.split(";")): int(hits) for stack, hits in lines}, result


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--format"),
        ("--output report.txt", "--format"),
        ("--format fodled", "did you mean folded?"),
        ("--format db --cpu 2", "copies everything"),
        ("--output a.db --since 1h", "copies everything"),
        ("--output a.db --comm x", "copies everything"),
        ("--format folded --limit 1", "does not take --limit"),
    ],
)
def test_wrong_usage(ipictl, options, words):
    assert_one_line_error(ipictl.run(f"export {options}"), words, status=2)


def test_the_input_is_never_overwritten(ipictl, db):
    before = db.read_bytes()
    (ipictl.folder / "soft").symlink_to("db")
    (ipictl.folder / "hard").hardlink_to(db)
    for options in ("--db db --output ./db", "--db db --output soft", "--from db --output hard"):
        assert_one_line_error(ipictl.run(f"export --format db {options}"), "input", status=2)
    with db.open("r+") as file:
        assert ipictl.run("export --format folded --db db", stdout=file).status == 2
        assert ipictl.run("export --format folded --from - --output db", stdin=file).status == 2
    assert db.read_bytes() == before


def test_a_failure_leaves_the_old_file_and_no_other(ipictl, db):
    def fill_up():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40000, 40000))

    folder = ipictl.folder / "out"
    folder.mkdir()
    (folder / "t.json").write_text("old")
    result = ipictl.run("export --db db --output out/t.json", preexec_fn=fill_up)
    assert_one_line_error(result, "cannot write", "t.json")
    assert_one_line_error(ipictl.run("export --db none --output out/t.json"), "none")
    assert_one_line_error(ipictl.run("export --db db --output out/no/t.json"), "out/no/t.json")
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"t.json": "old"}
    ipictl.text("export --db db --output out/t.json")
    assert (folder / "t.json").read_text() == ipictl.text("export --db db --format perfetto")


def test_a_database_is_not_sent_to_a_terminal(ipictl, db):
    screen, terminal = pty.openpty()
    result = ipictl.run("export --db db --format db --output -", stdout=terminal)
    os.close(terminal)
    os.close(screen)
    assert_one_line_error(result, "terminal", status=2)


def test_a_capture_becomes_a_database(ipictl):
    ipictl.text("export --from captures/full.dat --output copy.db")
    with closing(sqlite3.connect(ipictl.folder / "copy.db")) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert copy.execute("PRAGMA journal_mode").fetchall() == [("delete",)]
    assert total(ipictl.rows(f"top --db copy.db {BARRIERS}")) == 50


def test_a_database_in_use_is_not_replaced(ipictl, db, full_db):
    with closing(sqlite3.connect(db)) as user:
        user.execute("SELECT * FROM facts")
        result = ipictl.run(f"export --db {full_db} --format db --output db")
    assert_one_line_error(result, "in use", status=2)


def test_each_arrow_joins_a_send_to_its_handler(ipictl, db, report):
    trace = trace_of(ipictl, f"--db db {BARRIERS}")
    tracks = {e["tid"]: e["args"].get("name") for e in events(trace, "__metadata")[1::2]}
    sends = {(e["tid"], e["ts"]) for e in events(trace, "send")}
    handlers = {(e["tid"], e["ts"]): e for e in events(trace, "handler")}
    ends = {(e["id"], e["ph"]): (e["tid"], e["ts"]) for e in events(trace, "flow")}
    assert (len(sends), len(handlers), len(ends)) == (50, 50, 100)
    assert list(tracks.values()) == ["CPU 0", "CPU 1", "CPU 2", "CPU 3"]
    for number in {number for number, _ in ends}:
        start, end = ends[number, "s"], ends[number, "f"]
        assert start in sends
        assert (tracks[start[0]], tracks[end[0]]) == ("CPU 0", "CPU 2")
        assert (end[1] - start[1]) * 1000 == handlers[end]["args"]["delay_ns"]

    entries = (re.search(r"([\d.]+): csd_function_entry:.*ipi_mb", x) for x in report("full"))
    assert {ts for _, ts in handlers} <= {Decimal(match[1]) * 10**6 for match in entries if match}


def test_slices_nest_however_the_stolen_times_overlap(ipictl, db):
    change(db, "UPDATE events SET stolen_ns = id * 7919 % 50 * 1000000 WHERE stolen_ns")
    trace = trace_of(ipictl, "--db db")
    handlers = events(trace, "handler")
    assert any(e["dur"] * 1000 < e["args"]["stolen_ns"] for e in handlers)
    slices = sorted((e["tid"], e["ts"], -e["dur"]) for e in handlers + events(trace, "send"))
    around = []
    for track, start, negative_length in slices:
        around = [end for end in around if end > (track, start)]
        assert negative_length < 0
        assert all((track, start - negative_length) <= end for end in around)
        around.append((track, start - negative_length))


def test_no_handler_starts_together_with_a_send(ipictl, db):
    change(db, "UPDATE events SET time_ns = time_ns / 100000 * 100000, delay_ns = 0")
    trace = trace_of(ipictl, "--db db")
    sends, handlers = ({(e["tid"], e["ts"]) for e in events(trace, c)} for c in ("send", "handler"))
    assert sends & {(tid, ts - Decimal("0.001")) for tid, ts in handlers}
    assert not sends & {
        (e["tid"], e["ts"]) for e in events(trace, "handler") if e["dur"] * 1000 > 1
    }


def test_durations_survive_a_reader_that_drops_the_fraction(ipictl, db):
    text = ipictl.text("export --format perfetto --db db")
    exact = [event["dur"] * 1000 for event in events(read_trace(text), "handler")]
    assert any(int(int(ns) / 1000 * 1000) < ns for ns in exact)
    assert [int(event["dur"] * 1000) for event in events(json.loads(text), "handler")] == exact


def test_times_since_the_epoch_keep_their_nanoseconds(ipictl, db):
    move_to_the_present(db)
    trace = json.loads(ipictl.text(f"export --format perfetto --db db {BARRIERS}"))
    origin_ns = trace["otherData"]["origin_usec"] * 1000
    times = {origin_ns + round(event["ts"] * 1000) for event in events(trace, "send")}
    with closing(sqlite3.connect(db)) as stored:
        assert len(times & {ns for (ns,) in stored.execute("SELECT time_ns FROM events")}) == 50

    month = 30 * 86400 * 10**6
    change(db, f"UPDATE events SET time_ns = time_ns + {month * 1000} WHERE id = 1")
    change(db, f"UPDATE coverage SET end_usec = end_usec + {month}")
    assert_one_line_error(ipictl.run("export --db db --output t.json"), "25 days", "--since")


def test_unmeasured_hits_are_instants(ipictl):
    trace = trace_of(ipictl, f"--from captures/instance-v6.dat {BARRIERS}")
    assert [(e["ph"], e["name"]) for e in events(trace, "unmeasured")] == [("i", "ipi_mb")] * 20
    assert events(trace, "handler") == events(trace, "flow") == []


def test_every_format_owns_up_to_loss(ipictl):
    ipictl.text("export --from captures/lost.dat --output lost.db")
    coverage = ipictl.json("top --db lost.db")["coverage"]
    lost = f"At least {coverage['lost_events']} event"
    trace = trace_of(ipictl, "--db lost.db")
    assert coverage["lost_events"] == trace["otherData"]["coverage"]["lost_events"] > 0
    assert re.match(f"ipid, incomplete: .*{lost}", events(trace, "__metadata")[0]["args"]["name"])
    assert lost in folded(ipictl, "--db lost.db")[1].stderr
    assert lost in ipictl.text("export --format html --db lost.db")


def test_hits_that_were_not_kept_still_weigh(ipictl, db):
    barriers = "SELECT id FROM sender_names WHERE comm = 'barrier' AND function = 'ipi_mb'"
    some = f"SELECT id FROM events WHERE sender IN ({barriers}) LIMIT 20"
    change(db, f"DELETE FROM events WHERE id IN ({some})")
    lines, result = folded(ipictl, f"--db db {BARRIERS}")
    assert lines.pop(("[unknown]", "barrier", "ipi_mb")) == 20
    assert sum(lines.values()) == 30
    for stack in lines:
        assert (stack[1], stack[-1]) == ("barrier", "ipi_mb")
        assert stack.index("do_syscall_64") < stack.index("membarrier_private_expedited")
    assert "20 of 50 hits were not kept" in result.stderr
    assert trace_of(ipictl, f"--db db {BARRIERS}")["otherData"]["dropped_hits"] == 20
    assert "20 of 50 hits were not kept" in ipictl.text(f"export --format html --db db {BARRIERS}")


def test_a_trace_has_the_hits_of_every_page(ipictl, db):
    copies = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2500)"
    change(
        db,
        f"CREATE TEMP TABLE one AS SELECT * FROM events LIMIT 1; DELETE FROM events; {copies}"
        " INSERT INTO events (time_ns, cpu, sender, isolated, sender_cpu, ipi, pid)"
        " SELECT time_ns + i / 7, cpu, sender, isolated, sender_cpu, ipi, i FROM one, n",
    )
    instants = events(trace_of(ipictl, "--db db"), "unmeasured")
    assert [event["args"]["pid"] for event in instants] == list(range(1, 2501))


def test_a_flame_graph_tool_reads_every_name(ipictl, db):
    change(db, "UPDATE names SET text = 'a;b 7' || char(10) || 'c' WHERE text = 'barrier'")
    lines, result = folded(ipictl, "--db db --function ipi_mb,__rdmsr_safe_on_cpu")
    senders = Counter()
    for stack, hits in lines.items():
        senders[stack[1]] += hits
    assert senders[r"a\x3bb\x207\x0ac"] == 50
    assert senders[r"web\x20worker-1"] == senders[r"two\x0alines"] == 5

    graph = subprocess.run(
        ["perl", FLAMEGRAPH], input=result.stdout, text=True, capture_output=True, check=True
    )
    assert graph.stderr == ""
    assert f"all ({50 + 40 + 6 * 5} samples" in graph.stdout
    assert r"a\x3bb\x207\x0ac (50 samples" in graph.stdout
