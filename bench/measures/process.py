# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands on this machine, with the CPU time and memory that they took."""

import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    cpu_s: float
    peak_mib: float
    stdout: str


def run(*command: str | Path, status: int = 0) -> Run:
    """GNU time reports the memory: a child's peak would include ours, from before its exec."""
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as output:
        timed = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak.name, *command]
        child = subprocess.Popen(timed, stdout=output)
        _, ending, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(ending)
        if child.returncode != status:
            raise subprocess.CalledProcessError(child.returncode, command)
        output.seek(0)
        return Run(usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024, output.read())


def stored_hits(database: Path) -> int:
    """The calls in a database that have their sender's name. It then removes the database."""
    query = "SELECT sum(hits) FROM hits_per_day WHERE kind = 'call' AND comm IS NOT '[other]'"
    with closing(sqlite3.connect(database)) as db:
        (hits,) = db.execute(query).fetchone()
    database.unlink()
    return int(hits)


def stored_local_hits(database: Path) -> dict[str, int]:
    """Those of each kind in a database, which it then removes."""
    with closing(sqlite3.connect(database)) as db:
        hits = dict(db.execute("SELECT kind, sum(hits) FROM local_hits_per_day GROUP BY 1"))
    database.unlink()
    return hits
