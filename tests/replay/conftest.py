# SPDX-License-Identifier: GPL-2.0-or-later
"""Running ipid and ipictl on the recorded captures."""

import csv
import json
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.local_history import LocalHistory

CAPTURES = Path(__file__).parent / "captures"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str


class Program:
    """Runs in the test's folder, where `captures/` is at hand, and can reach no real bus."""

    def __init__(self, path, folder):
        self.path = path
        self.folder = folder
        self.temporary = folder / "tmp"
        self.temporary.mkdir(exist_ok=True)
        if not (folder / "captures").exists():
            (folder / "captures").symlink_to(CAPTURES)
        self.environment = os.environ | {
            "TMPDIR": str(self.temporary),
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/bus",
            "TZ": "UTC",
        }

    def start(self, arguments, **settings):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        command = [self.path, *shlex.split(arguments)]
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment, **streams | settings
        )

    def finish(self, process, feed=None):
        try:
            stdout, stderr = process.communicate(feed, timeout=60)
        finally:
            process.kill()
        assert list(self.temporary.iterdir()) == []
        return Result(process.returncode, (stdout or b"").decode(), stderr.decode())

    def run(self, arguments, **settings):
        return self.finish(self.start(arguments, **settings))

    def text(self, arguments, **settings):
        result = self.run(arguments, **settings)
        assert (result.status, result.stderr) == (0, "")
        return result.stdout

    def json(self, arguments, **settings):
        return json.loads(self.text(f"{arguments} --json", **settings))

    def rows(self, arguments, **settings):
        return self.json(arguments, **settings)["rows"]


@pytest.fixture
def ipictl(bindir, tmp_path):
    return Program(bindir / "ipictl", tmp_path)


@pytest.fixture
def ipid(bindir, tmp_path):
    return Program(bindir / "ipid", tmp_path)


@pytest.fixture(scope="session")
def full_db(bindir, tmp_path_factory):
    """full.dat, replayed once with CPUs 2-3 isolated. Tests only read it."""
    folder = tmp_path_factory.mktemp("full")
    (folder / "ipid.conf").write_text("[Daemon]\nIsolated=2-3\n")
    Program(bindir / "ipid", folder).text("--from captures/full.dat --db db --config ipid.conf")
    return folder / "db"


@pytest.fixture
def local_history(full_db, tmp_path):
    """A copy of it as `db` in the test's folder, to add local hits to."""
    return LocalHistory(shutil.copy(full_db, tmp_path / "db"))


@pytest.fixture
def top(full_db):
    """The start of a command line."""
    return f"top --db {full_db}"


@pytest.fixture(scope="session")
def pids():
    """Each sender's pid, by capture and name, as the recording noted it."""
    with (CAPTURES / "senders.tsv").open() as file:
        lines = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return {(line["capture"], line["name"]): int(line["pid"]) for line in lines}


@pytest.fixture(scope="session")
def report():
    """A capture's lines as trace-cmd reads them: the second opinion on every count."""

    def lines(capture):
        command = ["trace-cmd", "report", "-t", CAPTURES / f"{capture}.dat"]
        output = subprocess.run(command, capture_output=True, check=True).stdout
        return output.decode(errors="replace").splitlines()

    return lines
