# SPDX-License-Identifier: GPL-2.0-or-later
"""The text of a trace with local interruptions, as the kernel prints it. Times are in ns."""

from contextlib import contextmanager

SOFTIRQS = (
    "HI",
    "TIMER",
    "NET_TX",
    "NET_RX",
    "BLOCK",
    "IRQ_POLL",
    "TASKLET",
    "SCHED",
    "HRTIMER",
    "RCU",
)
FLAGS = {"task": "d..1.", "softirq": "..s1.", "hardirq": "d.h1.", "nmi": "d.Z1."}
TICK = "00000000000000aa"


class LocalTrace:
    """One CPU's events. The clock moves only in run(), so a test knows every time."""

    def __init__(self, cpu=2, task=("trader", 100), start_ns=100 * 10**9):
        self.cpu, self.task, self.now = cpu, task, start_ns
        self.context = "task"
        self.lines = ["# tracer: nop"]
        # A capture needs one send to be read at all.
        self.line("ipi_send_cpu", "cpu=0 callsite=resched_curr+0x1/0x9 callback=0x0")

    def line(self, event, fields, context=None):
        name, tid = self.task
        time = f"{self.now // 10**9}.{self.now % 10**9:09}"
        flags = FLAGS[context or self.context]
        self.lines.append(f"{name:>16}-{tid:<7} [{self.cpu:03}] {flags} {time}: {event}: {fields}")

    def run(self, ns):
        self.now += ns

    @contextmanager
    def pair(self, context, entry, exit_event, fields, exit_fields=None):
        outer, self.context = self.context, context
        self.line(entry, fields)
        yield
        self.line(exit_event, exit_fields or fields)
        self.context = outer

    def irq(self, number, name):
        events = ("irq_handler_entry", "irq_handler_exit")
        return self.pair(
            "hardirq", *events, f"irq={number} name={name}", f"irq={number} ret=handled"
        )

    def softirq(self, name):
        return self.pair("softirq", "softirq_entry", "softirq_exit", softirq_fields(name))

    def raise_softirq(self, name):
        self.line("softirq_raise", softirq_fields(name))

    def timer_interrupt(self):
        return self.pair("hardirq", "local_timer_entry", "local_timer_exit", "vector=236")

    def hrtimer(self, function, address=TICK):
        events = ("hrtimer_expire_entry", "hrtimer_expire_exit")
        fields = f"hrtimer={address} function={function} now={self.now}"
        return self.pair(self.context, *events, fields, f"hrtimer={address}")

    def tick(self, ns, dependency="SCHED"):
        self.line("tick_stop", f"success=0 dependency={dependency}")
        with self.timer_interrupt(), self.hrtimer("tick_nohz_handler"):
            self.run(ns)

    def nmi(self, ns, handler="perf_event_nmi_handler"):
        self.run(ns)
        self.line("nmi_handler", f"{handler}() delta_ns: {ns} handled: 1", "nmi")

    def switch(self, name, tid, state="R"):
        previous = f"prev_comm={self.task[0]} prev_pid={self.task[1]} prev_prio=120"
        following = f"next_comm={name} next_pid={tid} next_prio=120"
        self.line("sched_switch", f"{previous} prev_state={state} ==> {following}")
        self.task = (name, tid)

    def text(self):
        return "\n".join(self.lines) + "\n"


def softirq_fields(name):
    return f"vec={SOFTIRQS.index(name)} [action={name}]"
