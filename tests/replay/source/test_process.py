# SPDX-License-Identifier: GPL-2.0-or-later
"""What `ipictl --from` needs from the machine, and what it leaves there."""

import os
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.service import assert_one_line_error, pick
from support.waiting import eventually

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def start_waiting_for_input(ipictl, **settings):
    process = ipictl.start("top --from - --function ipi_mb", stdin=subprocess.PIPE, **settings)
    (folder,) = eventually(lambda: list(ipictl.temporary.iterdir()), "a temporary folder")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_folder_and_no_ipid(ipictl, number):
    process = start_waiting_for_input(
        ipictl, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    process.send_signal(number)
    assert process.wait(20) == -number
    # A surviving ipid would still hold the pipe's other end.
    with pytest.raises(BrokenPipeError):
        os.write(process.stdin.fileno(), b"x")
    assert ipictl.finish(process).stderr == ""


def test_ignored_signals_stay_ignored(ipictl):
    def ignore():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    process = start_waiting_for_input(ipictl, preexec_fn=ignore)
    process.send_signal(signal.SIGHUP)
    result = ipictl.finish(process, (ipictl.folder / "captures/full.dat").read_bytes())
    assert (result.status, result.stderr) == (0, "")
    assert "barrier" in result.stdout


def test_a_reader_that_has_left_gets_silence(ipictl):
    reader, writer = os.pipe()
    os.close(reader)
    result = ipictl.run("top --from captures/full.dat", stdout=writer)
    os.close(writer)
    assert (result.status, result.stderr) == (-signal.SIGPIPE, "")


def test_no_ipid_beside_ipictl(ipictl):
    ipictl.path = shutil.copy(ipictl.path, ipictl.folder)
    assert_one_line_error(ipictl.run("top --from captures/full.dat"), f"{ipictl.folder}/ipid:")


def test_a_link_to_ipictl_finds_the_real_folder(ipictl):
    (ipictl.folder / "link").symlink_to(ipictl.path)
    ipictl.path = ipictl.folder / "link"
    assert ipictl.json("status --from captures/full.dat")["source"] == "capture"


def test_no_temporary_folder(ipictl):
    ipictl.environment["TMPDIR"] = str(ipictl.folder / "missing")
    assert_one_line_error(ipictl.run("top --from captures/full.dat"), "TMPDIR")


@pytest.fixture
def public_folder():
    """Neither the checkout nor pytest's folders need be open to other users."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def test_an_ordinary_user_reads_captures_and_databases(ipictl, bindir, full_db, public_folder):
    for path in (bindir / "ipid", bindir / "ipictl", full_db, ipictl.folder / "captures/full.dat"):
        Path(shutil.copy(path, public_folder)).chmod(0o555)
    ipictl.path, ipictl.folder = public_folder / "ipictl", public_folder
    ipictl.temporary = public_folder / "tmp"
    ipictl.temporary.mkdir()
    ipictl.temporary.chmod(0o777)
    ipictl.environment["TMPDIR"] = str(ipictl.temporary)
    before = sorted(public_folder.iterdir())

    for source in ("--from full.dat", "--db db"):
        rows = ipictl.rows(f"top {source} --function ipi_mb --comm barrier", **NOBODY)
        assert pick(rows, "cpu", "hits") == [(2, 50)]
    assert sorted(public_folder.iterdir()) == before

    (public_folder / "db").chmod(0)
    assert_one_line_error(ipictl.run("top --db db", **NOBODY), "permission denied")
