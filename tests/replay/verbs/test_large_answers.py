# SPDX-License-Identifier: GPL-2.0-or-later
"""Answers with very many rows: whole, in little memory, and a clear failure when there is none."""

import json
import re
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import dbus
import pytest

from measures.streams import Stream
from support.bus_host import hosting
from support.bus_load import IPID
from support.history import change
from support.private_bus import private_bus
from support.waiting import eventually
from vm import paths

pytestmark = pytest.mark.slow

KIB, MIB = 1 << 10, 1 << 20
CPUS, SENDERS, FEW_SENDERS = 7, 28_200, 600
GROUPS = CPUS * SENDERS
# The code of the libraries is not data, and takes about 10 MiB more.
DATA_MAX = 54 * MIB
FIRST_ID = 1_000_000


def copy_rows(db, table, count, **changes):
    columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changes.get(column, column) for column in columns)
    numbers = f"n(i) AS (SELECT {FIRST_ID} UNION ALL SELECT i + 1 FROM n LIMIT {count})"
    db.execute(f"WITH RECURSIVE {numbers} INSERT INTO {table} SELECT {values} FROM {table}, n")
    db.execute(f"DELETE FROM {table} WHERE {next(iter(changes))} < {FIRST_ID}")


def make_history(folder, senders):
    """Each sender hits each CPU once. Copying one is quicker than a replay of them all."""
    Stream(1, targets=CPUS).write(folder / "one.dat")
    replay = [paths.BUILD / "ipid", "--from", "one.dat", "--db", "db"]
    subprocess.run(replay, cwd=folder, check=True, capture_output=True)
    with closing(sqlite3.connect(folder / "db")) as db, db:
        db.execute("DELETE FROM senders WHERE id NOT IN (SELECT sender FROM buckets)")
        copy_rows(db, "senders", senders, id="i", comm="i")
        db.execute("DELETE FROM names WHERE text = 'sender-0'")
        db.execute(f"INSERT INTO names SELECT id, 'sender-' || (id - {FIRST_ID}) FROM senders")
        copy_rows(db, "buckets", senders, sender="i", stolen_ns="i * 7919 % 1009")
        copy_rows(db, "events", min(senders, 14_000), sender="i", id="NULL")
    return folder / "db"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return make_history(tmp_path_factory.mktemp("large"), SENDERS)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Still more rows than a page on the bus, or than one part of a table."""
    return make_history(tmp_path_factory.mktemp("small"), FEW_SENDERS)


def limit(kind, size):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (size, size))}


@contextmanager
def serving(ipictl, database):
    shutil.copy(database, ipictl.folder / "db")
    with private_bus(ipictl), hosting(ipictl) as host:
        yield host


@pytest.mark.parametrize("question", ["top --json", "top --csv --sort stolen", "events --csv"])
def test_pages_join_to_what_the_file_gives(ipictl, small, question):
    with serving(ipictl, small):
        over_bus = ipictl.text(f"{question} --since @1000")
    from_file = ipictl.text(f"{question} --since @1000 --db {small}")
    read = json.loads if "json" in question else str.splitlines
    assert read(over_bus) == read(from_file)
    assert over_bus.count("sender-") == CPUS * FEW_SENDERS


@pytest.mark.parametrize("order", ["hits", "stolen", "+stolen", "-comm"])
def test_a_limit_keeps_the_first_rows(ipictl, small, order):
    rows = ipictl.rows(f"top --db {small} --sort {order}")
    for count in (1, 7, len(rows) // 2, len(rows) - 1):
        assert ipictl.rows(f"top --db {small} --sort {order} --limit {count}") == rows[:count]


def test_a_long_table_has_one_width_for_each_column(ipictl, small):
    shutil.copy(small, ipictl.folder / "db")
    change(ipictl.folder / "db", f"UPDATE names SET text = '{'語' * 20}' WHERE text = 'sender-5'")
    lines = ipictl.text("top --db db --sort comm").replace("語", "xx").splitlines()[:-1]
    assert len(lines) == 1 + CPUS * FEW_SENDERS
    assert {line.rindex(" ") + 1 for line in lines} == {lines[0].index("CAUSE")}


def test_a_later_page_does_not_read_the_window_again(ipictl, small):
    address = ipictl.environment["DBUS_SYSTEM_BUS_ADDRESS"]
    with serving(ipictl, small) as host, closing(dbus.bus.BusConnection(address)) as bus:

        def ask(**keys):
            return bus.call_blocking(*IPID, "Top", "a{sv}", [keys], timeout=60)

        cursor = ask()[1]["cursor"]
        kept = ask(cursor=cursor)
        # No longer the page that is next, so it comes from the database.
        assert ask(cursor=cursor) == kept
        host.change("DELETE FROM buckets")
        assert ask(cursor=kept[1]["cursor"])[0]
        assert not ask(cursor=kept[1]["cursor"], comm="sender-*")[0]


class TestUnderLimits:
    @pytest.fixture
    def bindir(self):
        """AddressSanitizer maps terabytes, so it cannot start under a limit."""
        return paths.BUILD

    @pytest.mark.parametrize(
        ("question", "rows"),
        [
            ("check --max-hits 0 --limit 2", 2),
            ("check --max-hits 0", GROUPS),
            ("top --limit 2 --sort comm", 2),
            ("top --json", GROUPS),
            ("events --sort stolen --csv", CPUS * 14_000),
            ("export --format folded --cpu 1", SENDERS),
        ],
    )
    def test_memory_stays_small(self, ipictl, large, question, rows):
        result = ipictl.run(f"{question} --db {large}", **limit(resource.RLIMIT_DATA, DATA_MAX))
        is_check = question.startswith("check")
        assert result.status == (2 if is_check else 0), result.stderr
        assert result.stdout.count("sender-") == rows
        assert result.stdout.startswith(f"CRITICAL: {GROUPS} hits") == is_check

    def test_a_diff_stays_small(self, ipictl, large, small):
        ceiling = limit(resource.RLIMIT_DATA, DATA_MAX)
        text = ipictl.text(f"diff {large} {small} --csv", **ceiling)
        assert (text.count(",gone,"), text.count(",same,")) == (
            GROUPS - CPUS * FEW_SENDERS,
            CPUS * FEW_SENDERS,
        )

    def test_the_daemon_gives_its_memory_back(self, ipictl, large):
        with serving(ipictl, large) as host:

            def resident():
                status = Path(f"/proc/{host.process.pid}/status").read_text()
                return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * KIB

            before = resident()
            for question in ("top --limit 2", "why", "top --by comm --csv"):
                ipictl.text(question)
            eventually(lambda: resident() < before + 6 * MIB, "the memory's return")

    @staticmethod
    def starved(program, arguments, step):
        """Yields the result under ever more memory, from the least in which the program starts."""
        low, high = MIB, 256 * MIB
        while high - low > 16 * KIB:
            middle = (low + high) // 2
            starts = program.run("--version", **limit(resource.RLIMIT_AS, middle)).status == 0
            low, high = (low, middle) if starts else (middle, high)
        for size in range(high + 64 * KIB, high + 64 * MIB, step):
            yield program.run(arguments, **limit(resource.RLIMIT_AS, size))

    @pytest.mark.parametrize(
        "question",
        [
            "check --max-hits 0 --db {0}",
            "check --max-hits 9999 --json --db {0}",
            "top --csv --db {0}",
            "diff {0} {0} --json",
            "why --json --db {0}",
            "events --sort comm --json --db {0}",
            "export --format perfetto --db {0}",
            "metrics --db {0}",
        ],
    )
    def test_an_answer_is_whole_or_an_error(self, ipictl, small, question):
        whole = ipictl.run(question.format(small))
        status = 3 if question.startswith("check") else 1
        failures = 0
        for result in self.starved(ipictl, question.format(small), 224 * KIB):
            if result == whole:
                break
            assert (result.status, result.stderr) == (status, "ipictl: out of memory\n")
            failures += 1
        assert failures
        assert result == whole

    def test_a_textfile_does_not_go_on_saying_that_all_is_well(self, ipictl, large):
        ceiling = limit(resource.RLIMIT_DATA, 4 * MIB)
        result = ipictl.run(f"metrics --db {large} --textfile ipid.prom", **ceiling)
        assert (result.status, result.stderr) == (1, "ipictl: out of memory\n")
        assert (ipictl.folder / "ipid.prom").read_text().endswith("\nipid_up 0\n")

    def test_ipid_fails_with_one_line(self, ipid):
        failures = []
        for result in self.starved(ipid, "--from captures/full.dat --db db", 512 * KIB):
            if result.status == 0:
                break
            assert (result.status, result.stderr.count("\n")) == (1, 1), result
            failures.append(result.stderr)
            for leftover in ipid.folder.glob("db*"):
                leftover.unlink()
        assert result.status == 0
        assert "ipid: out of memory\n" in failures
