# SPDX-License-Identifier: GPL-2.0-or-later
"""The live path under CPUs that tick, with the events that Linux 6.12 gives for it."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from vm import paths

from . import tracedat
from .process import Run, run, stored_local_hits
from .report import Row, expect_count, spread
from .streams import ADDRESSES, SEND, TEXT, VECTOR, VICTIM
from .tracedat import HARDIRQ, SOFTIRQ, Buffer, EventType

CPUS, HZ, SECONDS = 128, 1000, 10
TICKS = CPUS * HZ * SECONDS
SOFTIRQ_EVERY = 4
SCHED_SOFTIRQ, TICK_FOR_SCHED, TIMER_VECTOR = 7, 4, 236
HANDLER = TEXT + 256 * len(ADDRESSES)
TIMERS = 0xFFFF888100000000

HRTIMER, FUNCTION = ("void * hrtimer", "Q"), ("void * function", "Q")
TIMER_IS = '"hrtimer=%p function=%ps", REC->hrtimer, REC->function'
VEC = (("unsigned int vec", "I"),)

ENTRY = EventType("irq_vectors", "local_timer_entry", 92, VECTOR, '"vector=%d", REC->vector')
EXIT = EventType("irq_vectors", "local_timer_exit", 91, VECTOR, '"vector=%d", REC->vector')
EXPIRE = EventType(
    "timer", "hrtimer_expire_entry", 410, (HRTIMER, ("s64 now", "q"), FUNCTION), TIMER_IS
)
EXPIRED = EventType("timer", "hrtimer_expire_exit", 409, (HRTIMER,), '"hrtimer=%p", REC->hrtimer')
START = EventType(
    "timer",
    "hrtimer_start",
    411,
    (HRTIMER, FUNCTION, ("s64 expires", "q"), ("s64 softexpires", "q"), ("int mode", "i")),
    TIMER_IS,
)
STOP = EventType(
    "timer",
    "tick_stop",
    405,
    (("int success", "i"), ("int dependency", "i")),
    '"success=%d dependency=%d", REC->success, REC->dependency',
)
RAISE = EventType("irq", "softirq_raise", 140, VEC, '"vec=%u", REC->vec')
SOFT_ENTRY = EventType("irq", "softirq_entry", 142, VEC, '"vec=%u", REC->vec')
SOFT_EXIT = EventType("irq", "softirq_exit", 141, VEC, '"vec=%u", REC->vec')
# No send is in the stream, but its format tells the dialect.
TYPES = (SEND, ENTRY, EXIT, EXPIRE, EXPIRED, START, STOP, RAISE, SOFT_ENTRY, SOFT_EXIT)


def tick_records(cpu: int, with_softirq: bool) -> list[bytes]:
    pid, timer = VICTIM + cpu, TIMERS + 4096 * cpu
    raised = [RAISE.record(pid, SCHED_SOFTIRQ, flags=HARDIRQ)]
    softirq = [each.record(pid, SCHED_SOFTIRQ, flags=SOFTIRQ) for each in (SOFT_ENTRY, SOFT_EXIT)]
    return [
        ENTRY.record(pid, TIMER_VECTOR, flags=HARDIRQ),
        EXPIRE.record(pid, timer, 0, HANDLER, flags=HARDIRQ),
        *(raised if with_softirq else []),
        EXPIRED.record(pid, timer, flags=HARDIRQ),
        START.record(pid, timer, HANDLER, 0, 0, 0, flags=HARDIRQ),
        EXIT.record(pid, TIMER_VECTOR, flags=HARDIRQ),
        *(softirq if with_softirq else []),
        STOP.record(pid, 0, TICK_FOR_SCHED),
    ]


def write(path: Path) -> None:
    """All CPUs tick at the same moment, as without skew_tick=1, so their events interleave."""
    buffers = [Buffer() for _ in range(CPUS + 1)]
    jitter = random.Random(0)
    for cpu, buffer in enumerate(buffers[1:], 1):
        plain, busy = tick_records(cpu, False), tick_records(cpu, True)
        for tick in range(HZ * SECONDS):
            now = 1000 * 10**9 + tick * 10**9 // HZ
            for record in plain if (tick + cpu) % SOFTIRQ_EVERY else busy:
                buffer.write(now := now + 100 + jitter.getrandbits(10), record)
    tasks = {VICTIM + cpu: f"victim-{cpu}" for cpu in range(1, CPUS + 1)}
    tracedat.write(path, TYPES, ADDRESSES | {"tick_nohz_handler": HANDLER}, tasks, buffers)


def feed(capture: Path, database: Path) -> Run:
    done = run(paths.BUILD / "bench/ipid-feed", "--noise", capture, database)
    found = stored_local_hits(database)
    expect_count("ticks", found.get("tick", 0), TICKS)
    expect_count("local hits", sum(found.values()), TICKS + TICKS // SOFTIRQ_EVERY)
    return done


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    capture = folder / "ticks.dat"
    write(capture)
    runs = [feed(capture, folder / "ticks.db") for _ in range(rounds)]
    capture.unlink()
    fed = [json.loads(each.stdout) for each in runs]
    live, floor = ([each[key] / 1e9 for each in fed] for key in ("live_ns", "floor_ns"))
    name = f"{CPUS} CPUs ticking at {HZ:,} Hz"
    yield Row(
        f"Live path: {name}, {fed[0]['events'] // SECONDS:,} events a second",
        spread(live, "% of a core", 100 / SECONDS),
        spread(floor, "% for kbuffer alone", 100 / SECONDS),
    )
    yield Row("Peak RSS of the same", spread([each.peak_mib for each in runs], " MiB"))
