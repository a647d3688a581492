# SPDX-License-Identifier: GPL-2.0-or-later
"""What tracing adds to an exit that a virtual CPU makes itself, in instructions."""

from collections.abc import Iterator
from functools import partial

from vm import paths

from .report import Row, in_turns, ratios, spread
from .tracers import COUNTING, ON_TRACEFS, TARGET, Tracers, booted


def measure(rounds: int) -> Iterator[Row]:
    with booted(COUNTING) as guest:
        guest.put(paths.BUILD / "tests/guest/ipid-vm", "/usr/local/bin/ipid-vm")
        guest.run("modprobe kvm-amd", timeout=None)
        tracers = Tracers(guest)

        def one(name: str) -> float:
            with tracers.running(name):
                command = f"ipid-vm {TARGET} 0 'CPU 0/KVM' time-exits"
                return float(guest.run(command, timeout=None).stdout.split()[0])

        runs = in_turns(rounds, {name: partial(one, name) for name in ("none", "ipid", ON_TRACEFS)})

    own, peer = (
        [traced - bare for traced, bare in zip(runs[name], runs["none"], strict=True)]
        for name in ("ipid", ON_TRACEFS)
    )
    yield Row(
        f"Instructions added to a guest's exit, of {spread(runs['none'])}",
        spread(own),
        f"{ON_TRACEFS} {spread(peer)}",
        spread(ratios(own, peer), "x"),
    )
