# SPDX-License-Identifier: GPL-2.0-or-later
"""Answers with as many rows as one can have, against SQLite's GROUP BY of the same rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from vm import paths

from .process import Run, run
from .report import Row, expect_count, in_turns, ratios, spread
from .streams import Stream

# Each sender hits each CPU once, so a hit is a group.
CROWD = Stream(28_200, targets=7, senders=28_200, period_ns=100_000)
OVER_BUDGET = 2
GROUP_BY = """SELECT cpu, kind, function, comm, unit, cause, sum(hits), sum(ipis), sum(stolen_ns),
    max(max_ns), min(first_usec), max(last_usec), pid, tid FROM hits_per_day
    GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 7 DESC"""
# The arguments, and how many rows they give.
QUESTIONS = {
    "check --max-hits 0 --limit 2": 2,
    "check --max-hits 0": CROWD.hits,
    "top --limit 2": 2,
    "top --json": CROWD.hits,
}


def counted(rows: int, *command: str | Path, status: int = 0) -> Run:
    done = run(*command, status=status)
    expect_count(f"the rows of {command[:2]}", done.stdout.count("flush_tlb_func"), rows)
    return Run(done.cpu_s, done.peak_mib, "")


def ask(database: Path, question: str) -> Run:
    status = OVER_BUDGET if question.startswith("check") else 0
    command: list[str | Path] = [paths.BUILD / "ipictl", *question.split()]
    return counted(QUESTIONS[question], *command, "--db", database, status=status)


def group_by(database: Path, rows: int) -> Run:
    return counted(rows, "sqlite3", "-readonly", database, f"{GROUP_BY} LIMIT {rows}")


def describe(runs: list[Run]) -> str:
    times, peaks = [each.cpu_s for each in runs], [each.peak_mib for each in runs]
    return f"{spread(times, ' ms', 1000)} in {spread(peaks, ' MiB')}"


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    capture, database = folder / "groups.dat", folder / "groups.db"
    CROWD.write(capture)
    run(paths.BUILD / "ipid", "--from", capture, "--db", database)
    peers = {f"{rows} rows": partial(group_by, database, rows) for rows in QUESTIONS.values()}
    runs = in_turns(rounds, peers | {each: partial(ask, database, each) for each in QUESTIONS})
    for question, rows in QUESTIONS.items():
        own, peer = runs[question], runs[f"{rows} rows"]
        time = ratios([each.cpu_s for each in own], [each.cpu_s for each in peer])
        memory = ratios([each.peak_mib for each in own], [each.peak_mib for each in peer])
        yield Row(
            f"`{question}` on {CROWD.hits:,} groups",
            describe(own),
            describe(peer),
            f"{spread(time, 'x')} the time, {spread(memory, 'x')} the memory",
        )
