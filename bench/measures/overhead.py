# SPDX-License-Identifier: GPL-2.0-or-later
"""What tracing costs the traced, in a guest whose clock counts the instructions of all its CPUs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from vm.guest import Guest
from vm.machines import Machine

from .report import Row, in_turns, ratios, spread
from .ruler import INTERRUPTIONS, Ruler
from .tracers import COUNTING, COUNTING_RT, ON_TRACEFS, Tracers, booted, munmaps

# A frozen reader's buffers hold the first. The second lasts long enough to include a commit.
FROZEN_MUNMAPS, MUNMAPS = 3000, 30_000
CHORES = {
    "switches": (3000, "a round trip through two pipes"),
    "work": (3000, "a write that takes a work item"),
    "forks": (300, "a fork and exit"),
    "timers": (3000, "a sleep on a timer"),
    "irqs": (1000, "a write to a serial port, which raises its IRQ"),
    "faults": (5000, "a page fault"),
}
STORM_MEASURES = {
    "munmap in the kernel": "the sender's munmap",
    "munmap": "a munmap, with the reader's own work",
}
PEERS = (ON_TRACEFS, "trace-cmd", "bpftrace")
# These record no local hits.
FOR_IPIS_ONLY = ("trace-cmd", "bpftrace")

Times = dict[str, float]


def time_storm(guest: Guest, name: str) -> Times:
    """Under way, with the tracer's reader at work on the sender's CPU, and then with it frozen."""
    script = f"""
        timed() {{ start=$EPOCHREALTIME; "$@" >/dev/null; echo $start $EPOCHREALTIME; }}
        tell() {{ for pid in $readers; do kill -$1 $pid; done; }}
        readers="{Tracers.pids(name)}"
        for pid in $$ $readers; do taskset -apc 0 $pid >/dev/null; done
        {munmaps(FROZEN_MUNMAPS)} >/dev/null; sleep 0.5
        timed {munmaps(MUNMAPS)}; sleep 0.1
        tell STOP; timed {munmaps(FROZEN_MUNMAPS)}; tell CONT; sleep 0.5
    """
    lines = guest.run(script, timeout=None).stdout.splitlines()
    whole, kernel = ((float(end) - float(start)) * 1e9 for start, end in map(str.split, lines))
    return {"munmap": whole / MUNMAPS, "munmap in the kernel": kernel / FROZEN_MUNMAPS}


def time_chores(guest: Guest) -> Times:
    times: Times = {}
    for key, (count, _) in CHORES.items():
        command = f"chrt -f 1 taskset -c 0 ipid-chores {key} {count}"
        mean, median = map(float, guest.run(command, timeout=None).stdout.split())
        times |= {key: median, f"{key} on average": mean}
    return times


def trial(ruler: Ruler, tracers: Tracers, name: str, with_loads: bool) -> Times:
    with ExitStack() as tracing:
        with ruler.ahead_of_tracer():
            tracing.enter_context(tracers.running(name))
            times = {what: ruler.time(sort) for what, sort in INTERRUPTIONS.items()}
        if with_loads:
            times |= time_chores(ruler.guest) | time_storm(ruler.guest, name)
    return times


class Trials:
    def __init__(self, machine: Machine, rounds: int, peers: Sequence[str]) -> None:
        with booted(machine) as guest:
            tracers, ruler = Tracers(guest), Ruler(guest)
            # With the chores in real time too, each step is then the same chain of switches.
            guest.run("echo 1 >/sys/devices/virtual/workqueue/cpumask")
            one = partial(trial, ruler, tracers, with_loads=machine is COUNTING)
            names = ("none", "ipid", *peers)
            self.runs = in_turns(rounds, {name: partial(one, name) for name in names})

    def bare(self, key: str) -> list[float]:
        return [run[key] for run in self.runs["none"]]

    def added(self, name: str, key: str) -> list[float]:
        return [run[key] - bare for run, bare in zip(self.runs[name], self.bare(key), strict=True)]

    def share(self, name: str, key: str) -> str:
        return spread(ratios(self.added(name, key), self.bare(key)), "%", 100)

    def row(self, key: str, what: str, peers: Sequence[str]) -> Row:
        own = self.added("ipid", key)
        return Row(
            f"Instructions added to {what}, of {spread(self.bare(key))}",
            spread(own),
            "; ".join(f"{peer} {spread(self.added(peer, key))}" for peer in peers),
            "; ".join(spread(ratios(own, self.added(peer, key)), "x") for peer in peers),
        )


def measure(rounds: int) -> Iterator[Row]:
    trials = Trials(COUNTING, rounds, PEERS)
    for what in INTERRUPTIONS:
        peers = [peer for peer in PEERS if what == "an IPI" or peer not in FOR_IPIS_ONLY]
        yield trials.row(what, what, peers)
    for key, what in STORM_MEASURES.items():
        yield trials.row(key, what, PEERS)
    for key, (_, what) in CHORES.items():
        yield Row(
            f"Housekeeping: {what}, of {spread(trials.bare(key))} instructions",
            f"{spread(trials.added('ipid', key))}, or {trials.share('ipid', key)}; "
            f"on average {trials.share('ipid', f'{key} on average')}",
            "; ".join(f"{peer} {trials.share(peer, key)}" for peer in PEERS),
        )


def measure_beside_rtla(rounds: int) -> Iterator[Row]:
    trials = Trials(COUNTING_RT, rounds, ["rtla"])
    for what in INTERRUPTIONS:
        yield trials.row(what, f"{what} on PREEMPT_RT", ["rtla"])
