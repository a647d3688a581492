# SPDX-License-Identifier: GPL-2.0-or-later
"""`ipictl top` on a year's history, against one plain GROUP BY."""

import json
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from vm import paths

from .process import Run, run
from .report import Row, expect_count, in_turns, ratios, spread

CPUS, SENDERS = 128, 20
HOUR_USEC = 3600 * 10**6
MONTH_USEC = 30 * 24 * HOUR_USEC
# On ids alone, which is the quickest that SQL can be here.
PLAIN = """SELECT cpu, sender, sum(hits), sum(ipis), sum(stolen_ns), max(max_ns), min(first_usec),
    max(last_usec) FROM buckets WHERE span_usec = {hour} AND start_usec >= {since}
    GROUP BY cpu, sender"""


def history(days: int) -> Path:
    """Kept between runs, as the daemon's store takes minutes to live through a year."""
    path = paths.CACHE / f"bench-{days}-days.db"
    if not path.exists():
        print(f"writing {path}", file=sys.stderr)
        partial_path = path.with_suffix(".partial")
        for leftover in path.parent.glob(f"{partial_path.name}*"):
            leftover.unlink()
        sizes = map(str, (CPUS, days, SENDERS, 512))
        run(paths.BUILD / "tests/year/ipid-simulate", *sizes, partial_path)
        partial_path.rename(path)
    return path


def end_of(database: Path) -> int:
    with closing(sqlite3.connect(database)) as db:
        return int(db.execute("SELECT max(end_usec) FROM coverage").fetchone()[0])


def top(database: Path, length_usec: int) -> Run:
    since = (end_of(database) - length_usec) // 10**6
    done = run(paths.BUILD / "ipictl", "top", "--db", database, "--since", f"@{since}", "--json")
    expect_count("top's rows", len(json.loads(done.stdout)["rows"]), CPUS * SENDERS)
    return done


def worst_month(database: Path) -> int:
    """From 01:00 UTC a window needs the most hourly buckets before its first whole day."""
    return MONTH_USEC + (end_of(database) - HOUR_USEC) % (24 * HOUR_USEC)


def plain(database: Path) -> Run:
    query = PLAIN.format(hour=HOUR_USEC, since=end_of(database) - MONTH_USEC)
    return run("sqlite3", "-readonly", database, query)


def measure(rounds: int) -> Iterator[Row]:
    year, tenth = history(365), history(36)
    runs = in_turns(
        rounds,
        {
            "plain": partial(plain, year),
            "hour": partial(top, year, HOUR_USEC),
            "30 days": partial(top, year, worst_month(year)),
            "year": partial(top, year, 365 * 24 * HOUR_USEC),
            "tenth": partial(top, tenth, 36 * 24 * HOUR_USEC),
        },
    )
    times = {name: [each.cpu_s for each in results] for name, results in runs.items()}
    for window in ("hour", "30 days"):
        speed = ratios(times["plain"], times[window])
        yield Row(
            f"`top` for the last {window} of a year",
            spread(times[window], " ms", 1000),
            spread(times["plain"], " ms", 1000),
            spread(speed, "x"),
        )
    growth = ratios(times["year"], times["tenth"])
    memory = [spread([each.peak_mib for each in runs[name]]) for name in ("tenth", "year")]
    yield Row(
        "`top` over ten times the history",
        f"{memory[0]}, then {memory[1]} MiB",
        ratio=spread(growth, "x the time"),
    )
