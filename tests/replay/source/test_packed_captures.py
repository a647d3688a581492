# SPDX-License-Identifier: GPL-2.0-or-later
"""Captures that come compressed, in an archive, or as perf's own file."""

import gzip
import shutil
import subprocess

import pytest

from support.service import assert_one_line_error


@pytest.fixture
def shell(ipictl):
    text = gzip.decompress((ipictl.folder / "captures/kernel.txt.gz").read_bytes())
    (ipictl.folder / "trace.txt").write_bytes(text)
    (ipictl.folder / "notes.txt").write_text("It began on Monday.\n")
    shutil.copy(ipictl.folder / "captures/full.dat", ipictl.folder / "trace.dat")
    return lambda command: subprocess.run(command, shell=True, cwd=ipictl.folder, check=True)


@pytest.mark.parametrize("name", ["trace.txt", "trace.dat"])
@pytest.mark.parametrize(
    "command",
    [
        "gzip <{0} >packed",
        "xz -0 <{0} >packed",
        "tar -czf packed notes.txt {0}",
        "gzip -k {0}; tar -cf packed {0}.gz",
        "python3 -m zipfile -c packed notes.txt {0}",
        "gzip -k {0}; tar -cf packed notes.txt {0}.gz",
        "echo '[    1.000000] pci_bus: root bus' >dmesg; tar -cf packed dmesg {0}",
    ],
    ids=["gzip", "xz", "tar", "gzip-in-tar", "zip", "gzip-beside-notes", "beside-dmesg"],
)
def test_a_packed_capture_gives_the_same_answer(ipictl, shell, command, name):
    shell(command.format(name))
    packed = ipictl.json("top --from packed")
    if "notes.txt" in command or "dmesg" in command:
        assert f"files, this is from {name}" in packed["coverage"]["notes"].pop()
    assert packed == ipictl.json(f"top --from {name}")


def test_an_archive_with_two_traces_gives_a_command_that_works(ipictl, shell):
    shell("cp trace.txt \"it's a.txt\"; tar -cf 'my case' \"it's a.txt\" trace.dat")
    refusal = ipictl.run("top --from 'my case'")
    assert_one_line_error(refusal, "several traces")

    shell(refusal.stderr.partition("as in: ")[2].partition(" | ipictl")[0] + " | cmp - trace.txt")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("gzip <trace.txt | head -c 3000 >packed", "is damaged"),
        ("cp notes.txt more.txt; tar -cf packed notes.txt more.txt", "none that starts as a trace"),
        (
            "tar -cf a trace.txt; tar -cf b a; tar -cf c b; tar -cf packed c",
            "is packed over 3 times",
        ),
        pytest.param(
            "yes | head -c 16M | gzip >part; cat $(yes part | head -n 4096) >packed",
            "unpacks to over 500 times its size",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["cut", "no-trace", "nested", "bomb"],
)
def test_a_refusal_names_its_cause(ipictl, shell, command, words):
    shell(command)
    assert_one_line_error(ipictl.run("top --from packed"), "packed", words)


def test_without_perf_its_file_is_named_with_a_command(ipictl):
    (ipictl.folder / "perf.data").write_bytes(b"PERFILE2\x68\0\0\0")
    ipictl.environment["PATH"] = "/nonexistent"
    result = ipictl.run("top --from perf.data")
    assert_one_line_error(result, "perf is not installed", "perf script", "-i perf.data")
