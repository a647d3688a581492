# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes ring-buffer pages as an x86-64 kernel does, and a trace.dat of version 6 around them."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

PAGE = 4096
PAGE_HEADER = 16
# An entry starts with 5 bits of type or length, and 27 of time since the entry before.
LONGEST_SHORT_RECORD = 28 * 4
TIME_EXTEND = 30
DELTA_BITS = 27
HARDIRQ = 0x09
SOFTIRQ = 0x10
OPTION_CLOCK = 4
CLOCK = "[local]\n"

COMMON_FIELDS = (
    ("unsigned short common_type", "H"),
    ("unsigned char common_flags", "B"),
    ("unsigned char common_preempt_count", "B"),
    ("int common_pid", "i"),
)
HEADER_PAGE = (
    "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
    "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
    "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
    f"\tfield: char data;\toffset:{PAGE_HEADER};\tsize:{PAGE - PAGE_HEADER};\tsigned:1;\n"
)


@dataclass(frozen=True)
class EventType:
    system: str
    name: str
    id: int
    # Each a C declaration and its code for `struct`.
    fields: tuple[tuple[str, str], ...]
    print_format: str

    def format_text(self) -> str:
        lines, layout = [], "@"
        for declaration, code in COMMON_FIELDS + self.fields:
            layout += code
            size = struct.calcsize(code)
            offset = struct.calcsize(layout) - size
            lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n")
        lines.insert(len(COMMON_FIELDS), "\n")
        heading = f"name: {self.name}\nID: {self.id}\nformat:\n"
        return f"{heading}{''.join(lines)}\nprint fmt: {self.print_format}\n"

    def record(self, pid: int, *values: int | bytes, flags: int = 0, tail: bytes = b"") -> bytes:
        layout = "@" + "".join(code for _, code in COMMON_FIELDS + self.fields)
        return struct.pack(layout, self.id, flags, 0, pid, *values) + tail


class Buffer:
    """One CPU's pages. Records are a multiple of four bytes long."""

    def __init__(self) -> None:
        self.pages: list[bytes] = []
        self.records = 0
        self._data = bytearray()
        self._start_ns = self._latest_ns = 0

    def close_page(self) -> None:
        if self._data:
            header = struct.pack("<QQ", self._start_ns, len(self._data))
            self.pages.append((header + self._data).ljust(PAGE, b"\0"))
            self._data.clear()

    def write(self, time_ns: int, record: bytes) -> None:
        size = len(record)
        if len(self._data) + size + 16 > PAGE - PAGE_HEADER:
            self.close_page()
        if not self._data:
            self._start_ns = self._latest_ns = time_ns
        delta = time_ns - self._latest_ns
        if delta >> DELTA_BITS:
            low = delta & ((1 << DELTA_BITS) - 1)
            self._data += struct.pack("<II", low << 5 | TIME_EXTEND, delta >> DELTA_BITS)
            delta = 0
        if size <= LONGEST_SHORT_RECORD:
            self._data += (delta << 5 | size // 4).to_bytes(4, "little") + record
        else:
            self._data += struct.pack("<II", delta << 5, size + 4) + record
        self._latest_ns = time_ns
        self.records += 1


def sized(code: str, text: str) -> bytes:
    return struct.pack(f"<{code}", len(text)) + text.encode()


def formats_of(types: Sequence[EventType], system: str) -> bytes:
    texts = [sized("Q", each.format_text()) for each in types if each.system == system]
    return struct.pack("<I", len(texts)) + b"".join(texts)


def write(
    path: Path,
    types: Sequence[EventType],
    symbols: dict[str, int],
    tasks: dict[int, str],
    buffers: Sequence[Buffer],
    constant_texts: str = "",
) -> None:
    systems = sorted({each.system for each in types} - {"ftrace"})
    head = b"".join(
        [
            b"\x17\x08\x44tracing6\0\0\x08" + struct.pack("<I", PAGE),
            b"header_page\0" + sized("Q", HEADER_PAGE),
            b"header_event\0" + sized("Q", "# compressed entry header\n"),
            formats_of(types, "ftrace"),
            struct.pack("<I", len(systems)),
            *(f"{system}\0".encode() + formats_of(types, system) for system in systems),
            sized("I", "".join(f"{address:x} T {name}\n" for name, address in symbols.items())),
            sized("I", constant_texts),
            sized("Q", "".join(f"{pid} {name}\n" for pid, name in tasks.items())),
            struct.pack("<I", len(buffers)),
            b"options  \0" + struct.pack("<H", OPTION_CLOCK) + sized("I", CLOCK) + bytes(2),
            b"flyrecord\0",
        ]
    )
    tail = sized("Q", CLOCK)
    offset = start = -(-(len(head) + 16 * len(buffers) + len(tail)) // PAGE) * PAGE
    for buffer in buffers:
        buffer.close_page()
        head += struct.pack("<QQ", offset, len(buffer.pages) * PAGE)
        offset += len(buffer.pages) * PAGE
    with path.open("wb") as file:
        file.write((head + tail).ljust(start, b"\0"))
        for buffer in buffers:
            file.writelines(buffer.pages)
