# SPDX-License-Identifier: GPL-2.0-or-later
"""Running tests/replay/bus_host.c on the database `db` in the test's folder."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager

from support.waiting import eventually

COUNT = "WITH RECURSIVE n(i) AS (SELECT 1000000 UNION ALL SELECT i + 1 FROM n LIMIT {})"


class Host:
    def __init__(self, ipictl):
        self.ipictl = ipictl
        self.output = ipictl.folder / "host.out"
        self.process = None

    def marks(self):
        return self.output.read_text().count("mark")

    def change(self, script):
        with closing(sqlite3.connect(self.ipictl.folder / "db")) as db:
            db.executescript(script)

    def repeat(self, table, kinds, count, changes):
        """Stores copies of one row of each kind. In `changes`, i is a number that no id has yet."""
        with closing(sqlite3.connect(self.ipictl.folder / "db")) as db:
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        values = ", ".join(changes.get(column, column) for column in columns)
        rows = f"(SELECT * FROM {table} GROUP BY {kinds})"
        self.change(f"{COUNT.format(count)} INSERT INTO {table} SELECT {values} FROM n, {rows}")

    def repeat_a_hit(self, count, **changes):
        self.repeat("events", "NULL", count, {"id": "i"} | changes)

    def repeat_a_bucket(self, count, **changes):
        self.repeat("buckets", "span_usec", count, changes)


@contextmanager
def hosting(ipictl, kind=Host):
    host = kind(ipictl)
    command = [ipictl.path.parent / "tests/replay/bus-host", "db"]
    with host.output.open("w") as output:
        host.process = subprocess.Popen(
            command, cwd=ipictl.folder, env=ipictl.environment, stdout=output
        )
    try:
        eventually(host.output.read_text, "the start")
        yield host
    finally:
        host.process.terminate()
        assert host.process.wait(60) == 0
