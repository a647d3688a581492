# SPDX-License-Identifier: GPL-2.0-or-later
"""One answer from the databases of many hosts, against the same from one."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from vm import paths

from .process import Run, run
from .report import Row, expect_count, in_turns, ratios, spread

SIZES = (10, 100, 1000)
# CPUs, days and senders. Then the largest fleet of such hosts.
HOSTS = {"small": ((4, 1, 5), 1000), "large": ((64, 30, 20), 100)}
# Each with the cheapest like question that one file answers by itself.
QUESTIONS = {
    "top --by host": "top --by kind",
    "top": "top",
    "noise --by host": "noise",
    "why": "why",
}
# A restart on the last day, at a moment of the host's own.
RESTART = """
    CREATE TEMP TABLE span AS SELECT * FROM coverage ORDER BY start_usec DESC LIMIT 1;
    UPDATE span SET start_usec = end_usec - {usec};
    UPDATE coverage SET end_usec = end_usec - {usec} WHERE end_usec = (SELECT end_usec FROM span);
    INSERT INTO coverage SELECT * FROM span;
"""


def write_fleets(folder: Path, shape: tuple[int, int, int], most: int) -> int:
    """Makes a folder for each size, and returns the hits of one host."""
    model = folder / "model.db"
    report = run(paths.BUILD / "tests/year/ipid-simulate", *map(str, shape), "512", model)
    for number in range(most):
        path = Path(shutil.copy(model, folder / f"trade-{number}.db"))
        with closing(sqlite3.connect(path)) as db, db:
            db.executescript("PRAGMA synchronous = OFF;" + RESTART.format(usec=number + 1))
            facts = json.dumps({"name": path.stem})
            db.execute("INSERT OR REPLACE INTO facts VALUES ('host', ?)", [facts])
        for size in (size for size in SIZES if number < size <= most):
            (folder / str(size)).mkdir(exist_ok=True)
            (folder / str(size) / path.name).hardlink_to(path)
    return int(json.loads(report.stdout.splitlines()[-1])["hits"])


def ask(question: str, source: Path, hits: int) -> Run:
    done = run(paths.BUILD / "ipictl", *question.split(), "--db", source, "--json")
    rows = json.loads(done.stdout)["rows"]
    found = sum(row["hits"] if "hits" in row else row["kinds"]["call"]["hits"] for row in rows)
    expect_count(f"{question} on {source}", found, hits)
    return Run(done.cpu_s, done.peak_mib, "")


def measure_question(folder: Path, question: str, hits: int, rounds: int, name: str) -> Row:
    sizes = [size for size in SIZES if (folder / str(size)).exists()]
    alone = {"1": partial(ask, QUESTIONS[question], folder / "trade-0.db", hits)}
    fleets = {str(n): partial(ask, question, folder / str(n), n * hits) for n in sizes}
    runs = in_turns(rounds, alone | fleets)
    times = {size: [each.cpu_s for each in results] for size, results in runs.items()}
    peaks = [f"{max(each.peak_mib for each in results):.1f}" for results in runs.values()]
    return Row(
        f"`{question}` on {', '.join(runs)} {name} hosts",
        f"{spread(times['100'], ' ms', 1000)} for 100; {', '.join(peaks)} MiB",
        f"{spread(times['1'], ' ms', 1000)} for one",
        "; ".join(f"{spread(ratios(times[n], times['1']), 'x')} for {n}" for n in list(runs)[2:]),
    )


def measure(scratch: Path, rounds: int) -> Iterator[Row]:
    for name, (shape, most) in HOSTS.items():
        folder = scratch / name
        folder.mkdir()
        hits = write_fleets(folder, shape, most)
        for question in QUESTIONS:
            yield measure_question(folder, question, hits, rounds, name)
        shutil.rmtree(folder)
