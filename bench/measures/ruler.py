# SPDX-License-Identifier: GPL-2.0-or-later
"""Times the interruptions of the target CPU from outside a tracer's own probes.

A tracepoint calls its probes in the order in which they came. So the ruler's first event is
enabled before the tracer starts, and its last one after.
"""

import re
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from vm.guest import Guest

from .tracers import INSTANCES, TARGET, munmaps

RULER = f"{INSTANCES}/ruler"
SERIAL_IRQ = "$(</sys/class/tty/ttyS0/irq)"


@dataclass(frozen=True)
class Interruption:
    first: str
    last: str
    load: str


INTERRUPTIONS = {
    "an IPI": Interruption(
        "irq_vectors/call_function_single_entry",
        "irq_vectors/call_function_single_exit",
        munmaps(200),
    ),
    # A limit on its CPU time keeps a lone task's tick going, and each ends in a vain try to stop.
    "a tick": Interruption(
        "irq_vectors/local_timer_entry",
        "timer/tick_stop",
        f"""
        spinner=$(ipid-workload spin --cpu {TARGET} --fifo); prlimit --pid $spinner --cpu=1000
        sleep 0.1; kill -KILL $spinner
        """,
    ),
    "a device's IRQ": Interruption(
        "irq/irq_handler_entry",
        "irq/irq_handler_exit",
        f"""
        aim() {{ echo $1 >/proc/irq/{SERIAL_IRQ}/smp_affinity_list; }}
        spinner=$(ipid-workload spin --cpu {TARGET} --fifo)
        exec 3>/dev/ttyS0; aim {TARGET}
        for i in $(seq 50); do printf ' ' >&3; sleep 0.0001; done
        aim 0; printf ' ' >&3; kill -KILL $spinner
        """,
    ),
}


class Ruler:
    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        guest.run(f"""
            mkdir {RULER}; cd {RULER}
            echo 0 >tracing_on; echo x86-tsc >trace_clock; echo {1 << TARGET:x} >tracing_cpumask
        """)

    def _enable_first_events(self, value: int) -> None:
        for interruption in INTERRUPTIONS.values():
            self.guest.run(f"echo {value} >{RULER}/events/{interruption.first}/enable")

    @contextmanager
    def ahead_of_tracer(self) -> Iterator[None]:
        self._enable_first_events(1)
        yield
        self._enable_first_events(0)

    def time(self, interruption: Interruption) -> float:
        """In instructions. The lower quartile, as the clock also counts other CPUs' turns."""
        script = f"""
            cd {RULER}
            echo 1 >events/{interruption.last}/enable; echo >trace; echo 1 >tracing_on
            {{ {interruption.load}
            }} >/dev/null
            echo 0 >tracing_on; echo 0 >events/{interruption.last}/enable
            cat per_cpu/cpu{TARGET}/trace
        """
        first, last = (name.partition("/")[2] for name in (interruption.first, interruption.last))
        trace = self.guest.run(script, timeout=None).stdout
        pairs = re.findall(rf" (\d+): {first}:.*\n.* (\d+): {last}:", trace)
        return statistics.quantiles((int(end) - int(start) for start, end in pairs), n=4)[0]
