# SPDX-License-Identifier: GPL-2.0-or-later
"""The event of kernel-patch/, as the kernel itself prints it."""

import re
from dataclasses import dataclass

EVENT = "events/ipi/ipi_send_cpumask"
# The CPU is `[002]` in a trace file, and ` 2d.h1.` after the task in a dump on the console.
LINE = re.compile(
    r"-(?P<pid>\d+) +\[?(?P<cpu>\d+).*: ipi_send_cpumask: cpumask=(?P<mask>[0-9a-f,]+)"
    r" callsite=(?P<callsite>\w+)\S* callback=(?P<callback>\w+)"
)


@dataclass(frozen=True)
class Send:
    pid: int
    sender: int
    targets: frozenset[int]
    callsite: str
    # None for a reschedule.
    callback: str | None


def parse_sends(text):
    def send(line):
        mask = int(line["mask"].replace(",", ""), 16)
        targets = frozenset(cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1)
        callback = None if line["callback"] == "0x0" else line["callback"]
        return Send(int(line["pid"]), int(line["cpu"]), targets, line["callsite"], callback)

    sends = [send(line) for line in LINE.finditer(text)]
    assert len(sends) == text.count(": ipi_send_cpumask:"), text
    return sends


class SendTrace:
    """A tracefs instance with only that event."""

    path = "/sys/kernel/tracing/instances/sends"

    def __init__(self, guest):
        self.guest = guest
        guest.run(f"mkdir {self.path}; echo 1 >{self.path}/{EVENT}/enable")

    def clear(self):
        self.guest.run(f"echo >{self.path}/trace; echo 1 >{self.path}/tracing_on")

    def stop(self):
        text = self.guest.run(f"echo 0 >{self.path}/tracing_on; cat {self.path}/trace").stdout
        kept, written = re.search(r"entries-written: (\d+)/(\d+)", text).groups()
        assert kept == written
        return parse_sends(text)

    def remove(self):
        self.guest.run(f"rmdir {self.path}")


def interrupts(guest, cpu):
    """One CPU's column of /proc/interrupts, by row."""
    header, *rows = map(str.split, guest.run("cat /proc/interrupts").stdout.splitlines())
    column = header.index(f"CPU{cpu}") + 1
    return {row[0].rstrip(":"): int(row[column]) for row in rows if len(row) > len(header)}
