# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/limits.md states the values that the source has, and a capture past one is refused."""

import math
import re
import struct

from support.service import assert_one_line_error
from vm import paths

TOP = paths.TOP
ROW = re.compile(r"^\|[^|]+\| ([\d,]+) ?(\w*)[^|]*\|[^|]+\| `(\w+)` in `(\S+)` \|$")
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "ms": 10**6, "s": 10**9}
NAMED = {"NSEC_PER_MSEC": 10**6, "NSEC_PER_SEC": 10**9, "MIB": 1 << 20}


def defined_value(name, path):
    """Of a product of numbers, each of which may be shifted."""
    (text,) = re.findall(rf"^#define {name} (.+)$", (TOP / path).read_text(), re.MULTILINE)
    text = re.sub(r"UINT64_C|size_t|uint64_t|(?<=\d)U|[() ]", "", text)
    factors = (factor.partition("<<") for factor in text.split("*"))
    return math.prod(int(NAMED.get(base, base)) << int(shift or 0) for base, _, shift in factors)


def test_the_table_has_the_values_of_the_source():
    lines = (TOP / "docs/limits.md").read_text().splitlines()
    rows = [line for line in lines if re.search(r"` in `\S+` \|$", line)]
    assert rows
    for row in rows:
        match = ROW.match(row)
        assert match, row
        number, unit, name, path = match.groups()
        assert int(number.replace(",", "")) * UNITS.get(unit, 1) == defined_value(name, path), row


def test_a_capture_with_too_many_buffers_is_refused(ipictl):
    # Option 3 names an instance: an offset, and a name.
    instance = struct.pack("<HIQ2s", 3, 10, 0, b"x")
    capture = (ipictl.folder / "captures/instance-v6.dat").read_bytes()
    options = b"options  \0"
    (ipictl.folder / "many.dat").write_bytes(capture.replace(options, options + instance * 63, 1))
    assert_one_line_error(ipictl.run("top --from many.dat"), "many.dat", "64 instances", "up to 63")
