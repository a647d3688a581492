# SPDX-License-Identifier: GPL-2.0-or-later
"""A damaged trace.dat is an error or an incomplete answer, never a hang or a crash."""

import json
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from support.service import assert_one_line_error, total
from vm import paths

pytestmark = pytest.mark.slow

CAPTURES = paths.TOP / "tests/replay/captures"
V6, V7 = "instance-v6.dat", "full.dat"
PAGE = 4096
# A page starts with its time and its data's length.
LENGTH, DATA = 8, 16
PADDING = 29 | 1 << 5


@pytest.fixture
def ask(ipictl):
    """Runs `top` on these bytes."""

    def run(data):
        (ipictl.folder / "bad.dat").write_bytes(data)
        return ipictl.run("top --from bad.dat --by cpu --json")

    return run


def read(capture):
    return (CAPTURES / capture).read_bytes()


def patched(data, offset, patch):
    return data[:offset] + patch + data[offset + len(patch) :]


def words(*numbers):
    return struct.pack(f"<{len(numbers)}I", *numbers)


def cpu_data(capture):
    """The offset and size of the data of each CPU that has any."""
    data = read(capture)
    if capture == V7:
        command = ["trace-cmd", "dump", "--options", "-i", CAPTURES / capture]
        found = re.findall(rb"(\d+)\s+(\d+)\s+\[id, data", subprocess.check_output(command))
        return [(int(offset), int(size)) for offset, size in found]
    table = data.rindex(b"flyrecord\0") + len(b"flyrecord\0")
    return [place for place in struct.iter_unpack("<QQ", data[table : table + 64]) if place[1]]


def assert_error(result, *named):
    assert result.status == 1, result
    assert_one_line_error(result, "ipid: bad.dat ", *named)


@pytest.mark.parametrize("capture", [V6, V7])
def test_a_capture_cut_anywhere_in_its_data_or_before(ask, capture):
    data = read(capture)
    ends = [offset + size - 1 for offset, size in cpu_data(capture)]
    for length in [*ends, *random.Random(1).sample(range(max(ends)), 6)]:
        assert_error(ask(data[:length]))


@pytest.mark.parametrize(
    ("offset", "patch"),
    [
        pytest.param(0, b"\xff" * 8, id="time"),
        pytest.param(0, bytes(PAGE), id="zeroed"),
        pytest.param(LENGTH, words(PAGE - 8), id="length-just-beyond-the-page"),
        pytest.param(LENGTH, words(1 << 26), id="length-far-beyond-the-page"),
        pytest.param(DATA, words(0, 0), id="event-of-no-length"),
        pytest.param(DATA, words(0, 0xFFFFFFFC), id="event-of-negative-length"),
        pytest.param(DATA, words(0, 1 << 20), id="event-beyond-the-page"),
        pytest.param(DATA, words(PADDING, 1 << 20), id="padding-beyond-the-page"),
        pytest.param(DATA, words(PADDING, 0xFFFFFFFC), id="padding-of-negative-length"),
    ],
)
def test_a_bad_page(ask, offset, patch):
    start, size = cpu_data(V6)[0]
    for page in (start, start + size - PAGE):
        assert_error(ask(patched(read(V6), page + offset, patch)))


@pytest.mark.parametrize("which", ["first", "last"])
def test_a_failed_replay_leaves_no_database(ipid, which):
    """The first page is read before the database is made, and the last one after."""
    start, size = cpu_data(V6)[0]
    assert size > PAGE
    page = start if which == "first" else start + size - PAGE
    data = patched(read(V6), page + DATA, words(PADDING, 0xFFFFFFFC))
    (ipid.folder / "bad.dat").write_bytes(data)
    assert_error(ipid.run("--from bad.dat --db new.db"), "a length does not fit its page")
    assert list(ipid.folder.glob("new.db*")) == []


def section(name):
    """Where the content of one of V7's sections starts: its two sizes, and then zstd's data."""
    dump = subprocess.check_output(["trace-cmd", "dump", "--all", "-i", CAPTURES / V7])
    return int(re.search(rb'Section \d+ @ (\d+): "%b"' % name.encode(), dump)[1]) + 16


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("headers", "page format"),
        ("ftrace events", "ftrace formats"),
        ("events format", "event formats"),
        ("kallsyms", "symbols"),
        ("printk", "constant texts"),
        ("command lines", "task names"),
    ],
)
def test_a_bad_section_is_named(ask, name, named):
    start = section(name)
    for offset, patch in [(0, words(1 << 20)), (4, words(1 << 20)), (8, b"junk")]:
        assert_error(ask(patched(read(V7), start + offset, patch)), f"its {named} cannot be read")
    assert_error(ask(patched(read(V7), start + 4, words(1 << 31))), f"over 128 MiB of {named}")


@pytest.mark.parametrize("junk", [b"(", b'"', b"1/0,", b"REC->", b"__print_flags(", b"\xff"])
def test_a_damaged_print_format_changes_nothing(ask, junk):
    def spoil(match):
        return (junk * len(match[0]))[: len(match[0])]

    data, count = re.subn(rb"(?<=print fmt: ).*", spoil, read(V6))
    assert count
    result = ask(data)
    assert (result.status, result.stderr, result.stdout) == (0, "", ask(read(V6)).stdout)


def test_an_event_without_its_common_fields_counts_as_lost(ask, report):
    """Its hits would be blamed on no task."""
    data = read(V6)
    field = data.index(b"common_pid;", data.index(b"name: csd_queue_cpu\n"))
    coverage = json.loads(ask(patched(data, field, b"common_pi?;")).stdout)["coverage"]
    recorded = sum(" csd_queue_cpu: " in line for line in report(Path(V6).stem))
    assert (coverage["complete"], coverage["lost_events"]) == (False, recorded)


def with_buffer(places):
    """V7 with one more buffer of compressed data, which is at these offsets and sizes."""
    data = read(V7)
    end_of_options = struct.pack("<HIQ", 0, 8, 0)
    link = data.rindex(end_of_options) + 6
    entries = b"".join(struct.pack("<IQQ", 0, *place) for place in places)
    buffer = struct.pack("<Q", len(data)) + b"more\0mono\0" + words(PAGE, len(places)) + entries
    options = struct.pack("<HI", 3, len(buffer)) + buffer + end_of_options
    headers = struct.pack("<HHIQHHIQ", 3, 1, 0, 0, 0, 0, 0, len(options))
    return patched(data, link, struct.pack("<Q", len(data) + 16)) + headers + options


def test_data_that_is_listed_many_times(ask):
    assert_error(ask(with_buffer([cpu_data(V7)[0]] * 100)), "a page cannot be read")


def test_chunks_that_would_fill_the_memory(ask):
    """Each of 33 unpacks to 16 MiB: a page with one record, and zeros."""
    page = struct.pack("<QQIQ", 1, 12, 2, 0).ljust(PAGE, b"\0")
    # A zstd frame with a window of 128 KiB. A block's header has its size, its type, and "last".
    blocks = [(PAGE << 3).to_bytes(3, "little") + page]
    blocks += [(PAGE << 3 | 2 | (n == 4095)).to_bytes(3, "little") + b"\0" for n in range(1, 4096)]
    frame = b"\x28\xb5\x2f\xfd\0\x38" + b"".join(blocks)
    chunk = words(1, len(frame), 16 << 20) + frame
    start = len(with_buffer([(0, 0)] * 33))
    data = with_buffer([(start + n * len(chunk), len(chunk)) for n in range(33)]) + chunk * 33
    assert_error(ask(data), "over 512 MiB")


def test_a_bad_compressed_chunk(ask):
    data = read(V7)
    for start, _ in cpu_data(V7):
        chunk = start + 4
        for _ in range(struct.unpack_from("<I", data, start)[0]):
            assert_error(ask(patched(data, chunk + 8, b"junk")))
            chunk += 8 + struct.unpack_from("<I", data, chunk)[0]


def test_data_that_runs_into_the_next_cpus(ask):
    start, size = cpu_data(V6)[0]
    place, longer = struct.pack("<QQ", start, size), struct.pack("<QQ", start, size + 1)
    assert_error(ask(read(V6).replace(place, longer)))


def test_a_send_event_whose_format_is_damaged(ask):
    assert_error(ask(read(V6).replace(b"void * func;", b"void * fumc;")))


def test_a_record_of_no_known_event_counts_as_lost(ask):
    start, _ = cpu_data(V6)[0]
    result = ask(patched(read(V6), start + DATA + 4, b"\xff\xff"))
    coverage = json.loads(result.stdout)["coverage"]
    assert (coverage["complete"], coverage["lost_events"]) == (False, 1)


def test_data_that_the_file_no_longer_lists_counts_as_lost(ask, report):
    def assert_lost(data, capture):
        coverage = json.loads(ask(data).stdout)["coverage"]
        recorded = sum("[000]" in line for line in report(Path(capture).stem))
        assert (coverage["complete"], coverage["lost_events"]) == (False, recorded)

    start, size = cpu_data(V6)[0]
    assert_lost(read(V6).replace(struct.pack("<QQ", start, size), struct.pack("<QQ", start, 0)), V6)
    assert_lost(patched(read(V7), cpu_data(V7)[0][0], words(0)), V7)


def test_a_capture_that_was_split_is_not_damaged(ipictl):
    command = ["trace-cmd", "split", "-i", CAPTURES / V7, "-o", "part", "-e", "2000", "-r"]
    subprocess.run(command, cwd=ipictl.folder, check=True, capture_output=True)
    query = "--function ipi_mb --comm barrier"
    parts = [ipictl.rows(f"top --from {part} {query}") for part in ipictl.folder.glob("part.*")]
    assert len(parts) > 1
    assert sum(map(total, parts)) == 50


@pytest.mark.parametrize("rounds", [12, pytest.param(400, marks=pytest.mark.long)])
@pytest.mark.parametrize("capture", [V6, V7])
def test_random_damage_to_headers_and_options(ask, capture, rounds):
    """The format has no checksum, so a changed name or number can pass."""
    data, places, dice = read(capture), cpu_data(capture), random.Random(2)
    outside = [*range(10, places[0][0]), *range(sum(places[-1]), len(data))]
    offsets = [offset for offset in outside if any(data[offset - 4 : offset + 4])]
    for offset in dice.sample(offsets, rounds):
        patch = dice.choice([bytes(4), b"\xff" * 4, words(1 << 30), dice.randbytes(1)])
        print(offset, patch)
        result = ask(patched(data, offset, patch))
        if result.status == 0:
            assert json.loads(result.stdout)["rows"]
        else:
            assert_error(result)
