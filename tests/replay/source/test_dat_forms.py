# SPDX-License-Identifier: GPL-2.0-or-later
"""Every form of trace.dat gives what trace-cmd prints for it, or is refused with the reason."""

import re
import struct
import subprocess

import pytest

from measures import streams, tracedat
from support.service import assert_one_line_error, pick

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


@pytest.mark.parametrize("source", ["full.dat", "instance-v6.dat"])
@pytest.mark.parametrize(
    ("offset", "byte", "named"), [(10, b"8", "version 8"), (12, b"\1", "other byte order")]
)
def test_another_version_or_byte_order_is_named(ipictl, source, offset, byte, named):
    data = (ipictl.folder / "captures" / source).read_bytes()
    (ipictl.folder / "other.dat").write_bytes(data[:offset] + byte + data[offset + 1 :])
    assert_one_line_error(ipictl.run("top --from other.dat"), "other.dat", named)


def test_too_many_formats_or_fields_are_refused(ipictl):
    for count, fields in [(16385, ()), (1024, (streams.CPU,) * 253)]:
        types = [tracedat.EventType("many", f"e{n}", n, fields, '""') for n in range(count)]
        tracedat.write(ipictl.folder / "many.dat", types, {}, {}, [tracedat.Buffer()])
        assert_one_line_error(ipictl.run("top --from many.dat"), "many.dat", "16384", "262144")


def test_arm64_names_an_ipi_by_the_address_of_a_text(ipictl):
    """The timer's IPI comes first, and must not be taken for the call's."""
    reason = (("const char * reason", "Q"),)
    entry, leave = (
        tracedat.EventType("ipi", name, number, reason, '"(%s)", REC->reason')
        for name, number in [("ipi_entry", 1), ("ipi_exit", 2)]
    )
    texts = '0xa0 : "Timer broadcast interrupts"\n0xb0 : "Function call interrupts"\n'
    sender, target = tracedat.Buffer(), tracedat.Buffer()
    sender.write(10**9, streams.QUEUE.record(7, 1, streams.CALLER, streams.HANDLER, streams.CSDS))
    sender.write(10**9, streams.SEND.record(7, 1, streams.CALLER, streams.QUEUE_HANDLER))
    for start, took, text in [(1000, 500, 0xA0), (2000, 3000, 0xB0)]:
        target.write(10**9 + start, entry.record(9, text, flags=tracedat.HARDIRQ))
        target.write(10**9 + start + took, leave.record(9, text, flags=tracedat.HARDIRQ))
    types = [streams.QUEUE, streams.SEND, entry, leave]
    symbols = {name: streams.ADDRESSES[name] for name in streams.NAMED}
    tracedat.write(ipictl.folder / "arm64.dat", types, symbols, {9: "v"}, [sender, target], texts)
    (row,) = ipictl.rows("top --from arm64.dat --by function,victim")
    assert (row["function"], row["victim"], row["stolen_ns"]) == ("flush_tlb_func", "v", 3000)


@pytest.mark.parametrize("clock", ["counter", "x86-tsc"])
def test_a_clock_that_is_not_in_seconds_gives_counts_and_no_costs(ipictl, clock):
    path = convert(ipictl.folder, "captures/full.dat", "--file-version", "6")
    expected = ipictl.rows(f"top --from {path} --by cpu,function")
    recorded, other = (
        struct.pack("<Q32s", len(name), name.encode()) for name in ("[mono]", f"[{clock}]")
    )
    path.write_bytes(path.read_bytes().replace(recorded, other))

    rows = ipictl.rows(f"top --from {path} --by cpu,function")

    assert pick(rows, "cpu", "function", "hits") == pick(expected, "cpu", "function", "hits")
    assert {row["stolen_ns"] for row in rows} == {None}
