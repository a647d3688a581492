# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon on a machine where nothing happens."""

from collections.abc import Iterator
from dataclasses import replace

from vm.machines import MACHINES

from .report import Row, expect_count, number
from .tracers import booted

SECONDS = 90
# Linux 6.1 takes any number of possible CPUs, and ipid reads the buffer of each. Four are online.
KERNEL = MACHINES["6.1"]

# Every commit makes the database's log longer.
SCRIPT = f"""
    systemctl start ipid
    cd /proc/$(systemctl show --value -p MainPID ipid)
    look() {{
        awk '{{ ns += $1; runs += $3 }} END {{ printf "%.0f %.0f\\n", ns, runs }}' task/*/schedstat
    }}
    sleep 10
    look
    for _ in $(seq 1 {SECONDS // 5}); do
        stat -c %s /var/lib/ipid/ipid.db-wal
        sleep 5
    done | uniq | xargs
    look
"""


def measure() -> Iterator[Row]:
    for cpus in (4, 256):
        machine = replace(KERNEL, kernel_arguments=f"possible_cpus={cpus}")
        with booted(machine) as guest:
            possible = guest.run("cat /sys/devices/system/cpu/possible").stdout
            expect_count("possible CPUs", int(possible.partition("-")[2]) + 1, cpus)
            lines = guest.run(SCRIPT, timeout=None).stdout.splitlines()
        before, sizes, after = ([int(word) for word in line.split()] for line in lines)
        cpu_ns, wakeups = ((b - a) / SECONDS for a, b in zip(before, after, strict=True))
        commits, written = len(sizes) - 1, sizes[-1] - sizes[0]
        yield Row(
            f"Idle, with {cpus} CPUs to read",
            f"{number(cpu_ns / 1e6)} ms of CPU and {number(wakeups)} wake-ups a second; "
            f"commits in {SECONDS} s: {commits}, of {number(written / 1024)} KiB",
        )
