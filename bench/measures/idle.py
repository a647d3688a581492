# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon on a machine where nothing happens: its wake-ups, its writes and its memory."""

from collections.abc import Iterator
from dataclasses import replace

from vm.guest import Guest

from .report import Row, expect_count, number
from .tracers import ON_TRACEFS, PLAIN, Tracers, booted

SECONDS = 70
# The most that this board takes. ipid sets aside as much for an isolated CPU that is offline.
LARGE = replace(PLAIN, cpus=255, isolated="2-254", kernel_arguments="maxcpus=4", memory="4G")

# Every commit makes the database's log longer.
ACTIVITY = f"""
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
# In KiB: the process without its view of the BPF map, and then what it holds in the kernel.
MEMORY = """
    cd /proc/$(systemctl show --value -p MainPID ipid)
    awk '/^[0-9a-f]+-/ { own = !/bpf-map/ } /^Rss/ && own { sum += $2 } END { print sum }' smaps
    {
        awk '/^memlock/ { print $2 / 1024 }' fdinfo/*
        cat /sys/kernel/tracing/instances/ipid*/buffer_total_size_kb 2>/dev/null || true
    } | awk '{ sum += $1 } END { print sum }'
"""


def memory_row(guest: Guest, what: str) -> Row:
    own, kernel = (float(line) / 1024 for line in guest.run(MEMORY).stdout.splitlines())
    return Row(
        f"Memory of {what}",
        f"{number(own + kernel)} MiB: {number(own)} in the process, {number(kernel)} in the kernel",
    )


def activity_row(guest: Guest, what: str) -> Row:
    lines = guest.run(ACTIVITY, timeout=None).stdout.splitlines()
    before, sizes, after = ([int(word) for word in line.split()] for line in lines)
    cpu_ns, wakeups = ((b - a) / SECONDS for a, b in zip(before, after, strict=True))
    commits, written = len(sizes) - 1, sizes[-1] - sizes[0]
    return Row(
        f"Idle {what}",
        f"{number(cpu_ns / 1e6)} ms of CPU and {number(wakeups)} wake-ups a second; "
        f"commits in {SECONDS} s: {commits}, of {number(written / 1024)} KiB",
    )


def measure() -> Iterator[Row]:
    for machine, names in ((PLAIN, ("ipid", ON_TRACEFS)), (LARGE, ("ipid",))):
        with booted(machine) as guest:
            possible = guest.run("cat /sys/devices/system/cpu/possible").stdout
            expect_count("possible CPUs", int(possible.partition("-")[2]) + 1, machine.cpus)
            tracers = Tracers(guest)
            for name in names:
                with tracers.running(name):
                    what = f"{name}, with {machine.cpus} CPUs"
                    yield activity_row(guest, what)
                    guest.run("ipictl top")
                    yield memory_row(guest, what)
