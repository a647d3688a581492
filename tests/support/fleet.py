# SPDX-License-Identifier: GPL-2.0-or-later
"""The databases of made-up hosts, each replayed from a trace with known counts."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

from support.local_trace import LocalTrace
from vm import paths

DAY_S = 86400
# A midnight in 2025, so that times read as a daemon's.
EPOCH_S = 20100 * DAY_S


class Host:
    """CPU 2's events. They start `start_s` after EPOCH_S, at a microsecond of their own."""

    def __init__(self, number=0, start_s=100):
        self.trace = LocalTrace(start_ns=(EPOCH_S + start_s) * 10**9 + 1000 * (number + 1))

    def wait(self, seconds):
        self.trace.run(int(seconds * 10**9))
        return self

    def send(self, comm, count, cpu=1, gap_ns=1000):
        own, self.trace.task = self.trace.task, (comm, 1000 + sum(comm.encode()))
        for _ in range(count):
            self.trace.run(gap_ns)
            self.trace.line(
                "ipi_send_cpu", f"cpu={cpu} callsite=on_each_cpu+0x1/0x9 callback=ipi_mb"
            )
        self.trace.task = own
        return self

    def stray(self, comm, ns):
        self.trace.run(1000)
        self.trace.switch(comm, 200 + sum(comm.encode()))
        self.trace.run(ns)
        self.trace.switch("trader", 100, "S")
        return self

    def tick(self, count, ns=1000):
        for _ in range(count):
            self.trace.run(10**6)
            self.trace.tick(ns)
        return self


class Replays:
    """Each trace is replayed once, as that takes far longer than a query."""

    def __init__(self, folder):
        self.folder = folder
        self.done = {}

    def replay(self, text, isolated):
        path, config = self.folder / f"{len(self.done)}.db", self.folder / "ipid.conf"
        config.write_text("[Daemon]\n" + (f"Isolated={isolated}\n" if isolated else ""))
        command = [paths.BUILD / "ipid", "--from", "-", "--db", path, "--config", config]
        subprocess.run(command, input=text.encode(), check=True, capture_output=True)
        set_facts(path, source="live", notes="[]")
        return path

    def store(self, host, path, name=None, isolated=None):
        """As a daemon's database, which has the host's name if that is given."""
        key = (host.trace.text(), isolated)
        if key not in self.done:
            self.done[key] = self.replay(*key)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.done[key], path)
        if name:
            set_name(path, name)
        return path


def set_facts(path, **facts):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", facts.items())


def set_name(path, name):
    set_facts(path, host=json.dumps({"name": name}))


def coverage_by_host(answer):
    return {entry["host"]: entry for entry in answer["coverage"]["hosts"]}
