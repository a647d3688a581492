# SPDX-License-Identifier: GPL-2.0-or-later
"""What tracing costs the traced, in a guest whose clock counts the instructions of all its CPUs."""

import re
import statistics
from collections.abc import Iterator
from functools import partial

from vm.guest import Guest

from .report import Row, in_turns, ratios, spread
from .tracers import COUNTING, INSTANCES, TARGET, Tracers, booted, munmaps

MUNMAPS = 3000
CHORES = {"switches": 5000, "forks": 300, "work": 5000}
CHORE_NAMES = {
    "switches": "a round trip through two pipes",
    "forks": "a fork and exit",
    "work": "a write that takes a work item",
}
STORM_MEASURES = {
    "munmap in the kernel": "the sender's munmap",
    "munmap": "a munmap, with the reader's own work",
    "interruption": "an interruption",
}
RULER = f"{INSTANCES}/ruler"
EDGE = f"{RULER}/events/irq_vectors/call_function_single"
NAMES = ("none", "ipid", "ipid with Cost=no", "trace-cmd")


def time_twice(guest: Guest, name: str, command: str, warm_up: str = "true") -> list[float]:
    """Nanoseconds with the tracer's reader at work, and with it frozen: the kernel's part alone."""
    script = f"""
        timed() {{ start=$EPOCHREALTIME; {command} >/dev/null; echo $start $EPOCHREALTIME; }}
        tell() {{ for pid in $readers; do kill -$1 $pid; done; }}
        readers="{Tracers.pids(name)}"
        {warm_up}; sleep 0.5
        timed; tell STOP; timed; tell CONT; sleep 0.5
    """
    lines = guest.run(script, timeout=None).stdout.splitlines()
    return [(float(end) - float(start)) * 1e9 for start, end in map(str.split, lines)]


def time_each_interruption(guest: Guest) -> float:
    """A tracepoint calls its probes as they came, so the ruler's two enclose the rest."""
    script = f"""
        echo 1 >{EDGE}_exit/enable; echo >{RULER}/trace; echo 1 >{RULER}/tracing_on
        {munmaps(200)}
        echo 0 >{RULER}/tracing_on; echo 0 >{EDGE}_exit/enable
        cat {RULER}/per_cpu/cpu{TARGET}/trace
    """
    trace = guest.run(script, timeout=None).stdout
    pairs = re.findall(r" (\d+): call_function_single_entry.*\n.* (\d+): call_\w+_exit", trace)
    return statistics.median(int(end) - int(start) for start, end in pairs)


def trial(guest: Guest, tracers: Tracers, name: str) -> dict[str, float]:
    guest.run(f"echo 1 >{EDGE}_entry/enable")
    with tracers.running(name):
        times = {"interruption": time_each_interruption(guest)}
        guest.run(f"echo 0 >{EDGE}_entry/enable")
        loads = {
            key: (f"chrt -f 1 taskset -c 0 ipid-chores {key} {n}", n, "true")
            for key, n in CHORES.items()
        }
        # In a storm that is under way, so that ipid has shed its stacks.
        loads["munmap"] = (munmaps(MUNMAPS), MUNMAPS, munmaps(MUNMAPS))
        for key, (command, count, warm_up) in loads.items():
            whole, kernel = time_twice(guest, name, command, warm_up)
            times |= {key: whole / count, f"{key} in the kernel": kernel / count}
    return times


def measure(rounds: int) -> Iterator[Row]:
    with booted(COUNTING) as guest:
        tracers = Tracers(guest)
        # With the chores in real time too, each step is then the same chain of switches.
        guest.run("echo 1 >/sys/devices/virtual/workqueue/cpumask")
        guest.run(f"mkdir {RULER}; echo 0 >{RULER}/tracing_on; echo x86-tsc >{RULER}/trace_clock")
        runs = in_turns(rounds, {name: partial(trial, guest, tracers, name) for name in NAMES})

    def added(name: str, key: str) -> list[float]:
        return [run[key] - bare[key] for run, bare in zip(runs[name], runs["none"], strict=True)]

    def bare(key: str) -> list[float]:
        return [run[key] for run in runs["none"]]

    for key, what in STORM_MEASURES.items():
        share = ratios(added("ipid", key), added("trace-cmd", key))
        yield Row(
            f"Instructions added to {what}, of {spread(bare(key))}",
            f"{spread(added('ipid', key))}; with Cost=no, {spread(added(NAMES[2], key))}",
            spread(added("trace-cmd", key)),
            spread(share, "x"),
        )
    for key, what in CHORE_NAMES.items():
        own, cheap, peer = (ratios(added(name, key), bare(key)) for name in NAMES[1:])
        kernel = ratios(added("ipid", f"{key} in the kernel"), bare(key))
        yield Row(
            f"Housekeeping: {what}, of {spread(bare(key))} instructions",
            f"{spread(own, '%', 100)}; the kernel's part {spread(kernel, '%', 100)}; "
            f"with Cost=no, {spread(cheap, '%', 100)}",
            spread(peer, "%", 100),
        )
