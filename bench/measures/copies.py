# SPDX-License-Identifier: GPL-2.0-or-later
"""What a copy of its user stack costs a sender, in a guest whose clock counts instructions."""

from collections.abc import Iterator
from functools import partial

from .report import Row, in_turns, ratios, spread
from .tracers import COUNTING, PERF_ON_SENDS, PERF_WITH_DWARF, WITH_USER_STACKS, Tracers, booted

# Few enough that each gets a copy, although the reader is frozen.
SENDS = 80


def time_send(tracers: Tracers, name: str) -> float:
    script = f"""
        tell() {{ for pid in {Tracers.pids(name)}; do kill -$1 $pid; done; }}
        modprobe msr; sleep 2; tell STOP
        chrt -f 1 taskset -c 0 ipid-chores sends {SENDS}; tell CONT
    """
    with tracers.running(name):
        _, median = tracers.guest.run(script, timeout=None).stdout.split()
    return float(median)


def measure(rounds: int) -> Iterator[Row]:
    names = ("none", "ipid", WITH_USER_STACKS, PERF_ON_SENDS, PERF_WITH_DWARF)
    with booted(COUNTING) as guest:
        tracers = Tracers(guest)
        runs = in_turns(rounds, {name: partial(time_send, tracers, name) for name in names})

    for what, own_base, peer_base in (
        (f"a send with its copy, of {spread(runs['none'])}", "none", "none"),
        ("a traced send by the copy alone", "ipid", PERF_ON_SENDS),
    ):
        own, peer = (
            [more - less for more, less in zip(runs[name], runs[base], strict=True)]
            for name, base in ((WITH_USER_STACKS, own_base), (PERF_WITH_DWARF, peer_base))
        )
        yield Row(
            f"Instructions added to {what}",
            spread(own),
            f"{PERF_WITH_DWARF} {spread(peer)}",
            spread(ratios(own, peer), "x"),
        )
