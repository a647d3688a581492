# SPDX-License-Identifier: GPL-2.0-or-later
"""Local hits in a capture: one that a kernel wrote, and the blame where one tells little."""

import gzip
import re

import pytest

from support.local_trace import LocalTrace
from support.service import pick, total
from vm import paths

MS = 10**6


@pytest.fixture
def lines(ipictl):
    """CPU 3's lines of the recorded trace, which is put in the test's folder."""
    text = gzip.decompress((paths.TOP / "tests/replay/captures/local.txt.gz").read_bytes()).decode()
    (ipictl.folder / "trace").write_text(text)
    return [line for line in text.splitlines() if "[003]" in line]


@pytest.mark.parametrize(
    ("kind", "event"),
    [
        ("tick", "hrtimer_expire_entry: .* function=tick_nohz_handler"),
        ("irq", "irq_handler_entry: "),
        ("softirq", "softirq_entry: "),
        ("timer", " timer_expire_entry: "),
    ],
)
def test_each_entry_event_of_a_recorded_trace_is_one_hit(ipictl, lines, kind, event):
    count = sum(bool(re.search(event, line)) for line in lines)
    assert total(ipictl.rows(f"top --from trace --cpu 3 --kind {kind}")) == count > 0


def test_a_recorded_stray_task_and_irq_are_named(ipictl, lines):
    turns = sum(
        bool(re.search(r"prev_comm=trader .* prev_state=R\+? ==> next_comm=(?!migr|kwork)", line))
        for line in lines
    )
    strays = ipictl.rows("top --from trace --cpu 3 --cause stray-task --by comm,victim")
    assert pick(strays, "comm", "victim", "hits") == [("backup", "trader", turns)]
    irqs = ipictl.rows("top --from trace --cpu 3 --kind irq --by function,cause")
    assert pick(irqs, "function", "cause") == [("virtio0-requests", "device-irq")]


def late_comer(name):
    """The trace starts on another CPU, a second before CPU 2's first event."""
    trace = LocalTrace(cpu=0, task=("bash", 50))
    trace.cpu, trace.task = 2, ("trader", 100)
    trace.run(1000 * MS)
    for task in [(name, 200), ("trader", 100)] * 3:
        trace.switch(*task)
        trace.run(4 * MS)
    return trace.text()


def blamed(ipictl, text):
    (ipictl.folder / "trace").write_text(text)
    return pick(ipictl.rows("top --from trace --kind preempt --by comm,cause"), "comm", "cause")


def test_a_task_that_made_no_event_since_the_start_was_there_first(ipictl):
    assert blamed(ipictl, late_comer("backup")) == [("backup", "stray-task")]


def test_that_is_not_known_of_an_overwritten_trace(ipictl):
    text = "# entries-in-buffer/entries-written: 7/5000   #P:4\n" + late_comer("backup")
    assert blamed(ipictl, text) == [("backup", "stray-task"), ("trader", "stray-task")]


@pytest.mark.parametrize("name", ["rcu_preempt", "rcuop/2", "kswapd0"])
def test_an_unbound_kernel_thread_is_known_by_its_name(ipictl, name):
    assert blamed(ipictl, late_comer(name)) == [(name, "kernel-thread")]


def test_a_gates_first_line_names_the_kinds_that_a_capture_lacks(ipictl):
    trace = LocalTrace()
    trace.tick(1000)
    (ipictl.folder / "trace").write_text(trace.text())
    gate = "check --from trace --cpu 2 --all --max-stolen 1ms"
    assert "no events to judge for irq, softirq, nmi, preempt" in ipictl.text(gate).splitlines()[0]
    assert ipictl.json(gate)["coverage"]["unseen_kinds"] == ["irq", "softirq", "nmi", "preempt"]
