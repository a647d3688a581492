# SPDX-License-Identifier: GPL-2.0-or-later
"""The time that CPUs spent on hits, from `trace-cmd report -t`. Nothing here asks ipid."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

LINE = re.compile(r"-(\d+) +\[(\d+)\] +(\d+)\.(\d{9}): (\w+): +(.*)")
VECTOR = re.compile(r"(call_function|call_function_single|reschedule|irq_work)_(entry|exit)")


@dataclass
class Event:
    tid: int
    cpu: int
    ns: int
    name: str
    text: str

    def value(self, pattern):
        return re.search(pattern, self.text)[1]


@dataclass
class Spell:
    """An interrupt, a call that an idle CPU ran without one, or a work item."""

    cpu: int
    kind: str
    start_ns: int
    ns: int = 0
    functions: list[str] = field(default_factory=list)


def parse_events(lines):
    events = []
    for line in lines:
        if m := LINE.search(line):
            events.append(Event(int(m[1]), int(m[2]), int(m[3] + m[4]), m[5], m[6]))
        elif events:
            # A task's name can hold a newline.
            events[-1].text += line
    return events


def interrupts(events):
    """Each whole pair of entry and exit, and each call that ran outside of one."""
    running = {}
    for event in events:
        # A sender that is among its own targets runs its part with no queue entry. That is no hit.
        if "csd=(nil)" in event.text:
            continue
        vector, spell = VECTOR.fullmatch(event.name), running.get(event.cpu)
        if vector and vector[2] == "entry":
            running[event.cpu] = Spell(event.cpu, vector[1].removesuffix("_single"), event.ns)
        elif event.name == "csd_function_entry":
            spell = running.setdefault(event.cpu, Spell(event.cpu, "polled", event.ns))
            spell.functions.append(event.value(r"func=(\w+)"))
        elif spell and (vector or (event.name, spell.kind) == ("csd_function_exit", "polled")):
            spell.ns = event.ns - spell.start_ns
            yield running.pop(event.cpu)


def work_items(events):
    """Items queued for one CPU, with the time for which their kworker held it."""
    queued, running, resumed = defaultdict(set), {}, {}
    for event in events:
        if event.name == "workqueue_queue_work":
            queued[int(event.value(r" cpu=(-?\d+)"))].add(event.value(r"struct=(\w+)"))
        elif event.name == "workqueue_execute_start":
            if (item := event.value(r"struct (\w+)")) in queued[event.cpu]:
                queued[event.cpu].remove(item)
                running[event.tid] = Spell(event.cpu, "work", event.ns)
                resumed[event.tid] = event.ns
        elif event.name in ("sched_switch", "workqueue_execute_end"):
            if event.tid in running:
                running[event.tid].ns += event.ns - resumed[event.tid]
            if event.name == "sched_switch":
                resumed[int(event.value(r"==> .*?:(\d+) \[-?\d+\]"))] = event.ns
            elif event.tid in running:
                yield running.pop(event.tid)
