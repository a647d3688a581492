# SPDX-License-Identifier: GPL-2.0-or-later
"""Every form of trace.dat gives the times that trace-cmd prints for it."""

import re
import struct
import subprocess

import pytest

from support.service import assert_one_line_error

OPTIONS = b"options  \0"


def option(number, data):
    return struct.pack("<HI", number, len(data)) + data


def convert(folder, source, *form):
    command = ["trace-cmd", "convert", "-i", source, "-o", "other.dat", *form]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "other.dat"


def assert_same_times(ipictl, path):
    report = subprocess.check_output(["trace-cmd", "report", "-t", path]).decode(errors="replace")
    printed = re.findall(r"(\d+)\.(\d{6})\d{3}: csd_queue_cpu: .*func=ipi_mb ", report)
    rows = ipictl.rows(f"events --from {path} --function ipi_mb")
    assert rows
    assert [row["time_usec"] for row in rows] == [int("".join(time)) for time in printed]


@pytest.mark.parametrize("source", ["full.dat", "instance-v6.dat"])
@pytest.mark.parametrize("form", ["6", "7 --compression none", "7 --compression zstd"])
def test_versions_and_compression(ipictl, source, form):
    path = convert(ipictl.folder, f"captures/{source}", "--file-version", *form.split())
    assert_same_times(ipictl, path)


@pytest.mark.parametrize(
    "added",
    [
        pytest.param(option(1, b"0x5f00000000000\0"), id="--date"),
        pytest.param(option(7, b"-1000000123\0"), id="--ts-offset"),
        pytest.param(option(14, struct.pack("<IIQ", 715827883, 31, 0)), id="--tsc2nsec"),
    ],
)
def test_options_that_change_the_times(ipictl, added):
    """The header has room to spare before the first page."""
    path = convert(ipictl.folder, "captures/full.dat", "--file-version", "6")
    data = path.read_bytes()
    (start,) = struct.unpack_from("<Q", data, data.rindex(b"flyrecord\0") + 10)
    head = data[:start].replace(OPTIONS, OPTIONS + added, 1)
    assert not any(head[start:])
    path.write_bytes(head[:start] + data[start:])
    assert_same_times(ipictl, path)


def test_another_compression_is_named(ipictl):
    data = (ipictl.folder / "captures/full.dat").read_bytes()
    (ipictl.folder / "zlib.dat").write_bytes(data.replace(b"zstd", b"zlib", 1))
    assert_one_line_error(ipictl.run("top --from zlib.dat"), "with zlib", "trace-cmd convert")
