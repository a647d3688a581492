# SPDX-License-Identifier: GPL-2.0-or-later
"""Databases by SQL: reading one, and altering it into one that no capture gives."""

import hashlib
import sqlite3
from contextlib import closing

# Whole days, so that buckets stay aligned.
SHIFT_USEC = 20000 * 86400 * 10**6
TIMES = {
    "buckets": ["start_usec", "first_usec", "last_usec"],
    "coverage": ["start_usec", "end_usec"],
    "alerts": ["time_usec"],
}


def select(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def digest_views(path):
    """For each view: its columns, its number of rows, and a hash of them."""
    views = {}
    for (view,) in select(path, "SELECT name FROM sqlite_schema WHERE type = 'view'"):
        columns = [
            name for (name,) in select(path, f"SELECT name FROM pragma_table_info('{view}')")
        ]
        rows = sorted(map(repr, select(path, f"SELECT * FROM {view}")))
        views[view] = [columns, len(rows), hashlib.sha256("".join(rows).encode()).hexdigest()]
    return views


def change(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def move_to_the_present(path):
    """From a capture's clock to one that counts from the epoch."""
    script = f"UPDATE events SET time_ns = time_ns + {SHIFT_USEC * 1000};"
    for table, columns in TIMES.items():
        script += f"UPDATE {table} SET {', '.join(f'{c} = {c} + {SHIFT_USEC}' for c in columns)};"
    change(path, script)
