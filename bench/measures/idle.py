# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon on a machine where nothing happens."""

from collections.abc import Iterator
from dataclasses import replace

from .report import Row, number, verdict
from .tracers import COUNTING, booted

MINUTES = 2
# QEMU's PC board has room for no more.
MANY_CPUS = 255
# A commit is one page of the log, which spans two of the disk's.
MARK_MAX_BYTES = 2 * 4096

SCRIPT = f"""
    systemctl start ipid
    cd /proc/$(systemctl show --value -p MainPID ipid)
    look() {{
        awk '{{ ns += $1; runs += $3 }} END {{ printf "%.0f %.0f ", ns, runs }}' task/*/schedstat
        awk '/^write_bytes/ {{ print $2 }}' io
    }}
    sleep 20; look; sleep {60 * MINUTES}; look
"""


def measure() -> Iterator[Row]:
    for machine in (COUNTING, replace(COUNTING, possible_cpus=MANY_CPUS)):
        with booted(machine) as guest:
            lines = guest.run(SCRIPT, timeout=None).stdout.splitlines()
        before, after = ([int(word) for word in line.split()] for line in lines)
        cpu_ns, wakeups, written = ((b - a) / MINUTES for a, b in zip(before, after, strict=True))
        yield Row(
            f"Idle, with {machine.possible_cpus or machine.cpus} CPUs to read",
            f"{number(cpu_ns / 60e6)} million instructions and {number(wakeups / 60)} wake-ups a "
            f"second; {number(written / 1024)} KiB written a minute",
            target="A mark a minute",
            verdict=verdict(written <= MARK_MAX_BYTES),
        )
