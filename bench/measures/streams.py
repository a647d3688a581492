# SPDX-License-Identifier: GPL-2.0-or-later
"""Made-up captures with the events that Linux 6.12 gives for cross calls from CPU 0."""

import random
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import tracedat
from .tracedat import HARDIRQ, Buffer, EventType

TEXT = 0xFFFFFFFF81000000
CSDS = 0xFFFF888000000000
# As many as a distribution's kernel has functions, since a replay has to read them all.
SYMBOLS = 80_000
STACK_DEPTH = 12
VICTIM = 900
FIRST_SENDER = 1000

CPU, CALLSITE = ("unsigned int cpu", "I"), ("void * callsite", "Q")
FUNC, CSD, CALLBACK = ("void * func", "Q"), ("void * csd", "Q"), ("void * callback", "Q")
VECTOR = (("int vector", "i"),)
CALL = '"func=%ps, csd=%p", REC->func, REC->csd'
SENT = 'callsite=%pS callback=%pS", {}, REC->callsite, REC->callback'

QUEUE = EventType(
    "csd",
    "csd_queue_cpu",
    482,
    (CPU, CALLSITE, FUNC, CSD),
    '"cpu=%u callsite=%pS func=%ps csd=%p", REC->cpu, REC->callsite, REC->func, REC->csd',
)
SEND = EventType(
    "ipi", "ipi_send_cpu", 288, (CPU, CALLSITE, CALLBACK), '"cpu=%u ' + SENT.format("REC->cpu")
)
SEND_MASK = EventType(
    "ipi",
    "ipi_send_cpumask",
    287,
    (("__data_loc cpumask_t cpumask", "I"), CALLSITE, CALLBACK),
    '"cpumask=%s ' + SENT.format("__get_cpumask(cpumask)"),
)
ENTRY = EventType("irq_vectors", "call_function_entry", 80, VECTOR, '"vector=%d", REC->vector')
EXIT = EventType("irq_vectors", "call_function_exit", 79, VECTOR, '"vector=%d", REC->vector')
START = EventType("csd", "csd_function_entry", 481, (FUNC, CSD), CALL)
END = EventType("csd", "csd_function_exit", 480, (FUNC, CSD), CALL)
STACK = EventType(
    "ftrace",
    "kernel_stack",
    4,
    (("int size", "i"), ("int padding", "i"), ("unsigned long caller[8]", "64s")),
    '"\\t=> %ps\\n", (void *)REC->caller[0]',
)
TYPES = (QUEUE, SEND, SEND_MASK, ENTRY, EXIT, START, END, STACK)

NAMED = ("flush_tlb_func", "on_each_cpu_cond_mask", "generic_smp_call_function_single_interrupt")
ADDRESSES = {
    name: TEXT + 256 * index
    for index, name in enumerate([*NAMED, *(f"function_{n}" for n in range(SYMBOLS))])
}
HANDLER, CALLER, QUEUE_HANDLER = (ADDRESSES[name] for name in NAMED)


@dataclass(frozen=True)
class Stream:
    requests: int
    # Each request goes to CPUs 1 to `targets`.
    targets: int = 1
    # They take turns. With `stacks`, each has one of its own.
    senders: int = 1
    stacks: bool = False
    # From one request to the next.
    period_ns: int = 10_000

    @property
    def hits(self) -> int:
        return self.requests * self.targets

    @property
    def events(self) -> int:
        return self.hits * (6 if self.stacks else 5) + self.requests

    def _sends(self, sender: int) -> list[bytes]:
        pid, records = FIRST_SENDER + sender, []
        frames = random.Random(sender).sample(range(SYMBOLS), STACK_DEPTH)
        stack = struct.pack(f"<{STACK_DEPTH}Q", *(TEXT + 256 * each + 800 for each in frames))
        for cpu in range(1, self.targets + 1):
            records.append(QUEUE.record(pid, cpu, CALLER + 32, HANDLER, CSDS + 64 * cpu))
            if self.stacks:
                records.append(STACK.record(pid, STACK_DEPTH, 0, stack[:64], tail=stack[64:]))
        if self.targets == 1:
            return [*records, SEND.record(pid, 1, CALLER + 32, QUEUE_HANDLER)]
        mask = ((2 << self.targets) - 2).to_bytes((self.targets // 64 + 1) * 8, "little")
        place = len(mask) << 16 | 32
        return [*records, SEND_MASK.record(pid, place, CALLER + 32, QUEUE_HANDLER, tail=mask)]

    def write(self, path: Path) -> None:
        buffers = [Buffer() for _ in range(self.targets + 1)]
        sends = [self._sends(sender) for sender in range(self.senders)]
        arrivals = [
            [
                ENTRY.record(VICTIM, 252, flags=HARDIRQ),
                START.record(VICTIM, HANDLER, CSDS + 64 * cpu, flags=HARDIRQ),
                END.record(VICTIM, HANDLER, CSDS + 64 * cpu, flags=HARDIRQ),
                EXIT.record(VICTIM, 252, flags=HARDIRQ),
            ]
            for cpu in range(1, self.targets + 1)
        ]
        jitter = random.Random(0)
        for request in range(self.requests):
            now = 1000 * 10**9 + request * self.period_ns
            for record in sends[request % self.senders]:
                buffers[0].write(now := now + 100, record)
            for buffer, records in zip(buffers[1:], arrivals, strict=True):
                there = now + 500
                for record in records:
                    buffer.write(there := there + 100 + jitter.getrandbits(9), record)
        tasks = {FIRST_SENDER + n: f"sender-{n}" for n in range(self.senders)} | {VICTIM: "victim"}
        plain = path.with_suffix(".v6")
        tracedat.write(plain, TYPES, ADDRESSES, tasks, buffers)
        # As trace-cmd records by default.
        form = ["--file-version", "7", "--compression", "zstd"]
        command = ["trace-cmd", "convert", "-i", str(plain), "-o", str(path), *form]
        subprocess.run(command, check=True, capture_output=True)
        plain.unlink()
