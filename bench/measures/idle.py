# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon on a machine where nothing happens."""

from collections.abc import Iterator
from dataclasses import replace

from .report import Row, number, verdict
from .tracers import COUNTING, booted

MINUTES = 2
# QEMU's PC board has room for no more.
MANY_CPUS = 255

# Every commit makes the database's log longer, and there is at most one a second.
SCRIPT = f"""
    systemctl start ipid
    cd /proc/$(systemctl show --value -p MainPID ipid)
    look() {{
        awk '{{ ns += $1; runs += $3 }} END {{ printf "%.0f %.0f\\n", ns, runs }}' task/*/schedstat
    }}
    sleep 20
    look
    for _ in $(seq 0 {30 * MINUTES}); do
        stat -c %s /var/lib/ipid/ipid.db-wal
        sleep 2
    done | uniq | xargs
    look
"""


def measure() -> Iterator[Row]:
    for machine in (COUNTING, replace(COUNTING, cpus=MANY_CPUS, kernel_arguments="maxcpus=4")):
        with booted(machine) as guest:
            lines = guest.run(SCRIPT, timeout=None).stdout.splitlines()
        before, sizes, after = ([int(word) for word in line.split()] for line in lines)
        cpu_ns, wakeups = ((b - a) / (60 * MINUTES) for a, b in zip(before, after, strict=True))
        commits, written = len(sizes) - 1, sizes[-1] - sizes[0]
        yield Row(
            f"Idle, with {machine.cpus} CPUs to read",
            f"{number(cpu_ns / 1e6)} million instructions and {number(wakeups)} wake-ups a second; "
            f"{commits} commits in {MINUTES} min, of {number(written / 1024)} KiB in all",
            target="A commit a minute",
            verdict=verdict(commits <= MINUTES),
        )
