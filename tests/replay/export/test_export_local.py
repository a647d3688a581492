# SPDX-License-Identifier: GPL-2.0-or-later
"""Local hits in a trace, in folded stacks and in a copy of the database."""

from support.history import select
from support.local_trace import LocalTrace
from support.noisy_cpu import OWN_NS, TICKS, noisy_trace, record
from support.trace_events import read_trace


def events_of(ipictl, trace):
    record(ipictl, trace)
    text = ipictl.text("export --db db --cpu 2 --format perfetto")
    return read_trace(text)["traceEvents"]


def nested(events):
    """Each slice with the names of those around it, as a viewer finds them. None may cross."""
    slices = sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"]))
    around, found = [], []
    for event in slices:
        around = [outer for outer in around if outer["ts"] + outer["dur"] > event["ts"]]
        assert all(event["ts"] + event["dur"] <= outer["ts"] + outer["dur"] for outer in around)
        found.append((event, [outer["name"] for outer in around]))
        around.append(event)
    return found


def test_a_trace_nests_every_kind_as_it_happened(ipictl):
    events = events_of(ipictl, noisy_trace())
    slices = nested(events)
    assert [(e["name"], around) for e, around in slices[:TICKS]] == [("tick", [])] * TICKS
    names = ["preempt: backup", "NET_RX", "eth0-TxRx-3", "perf_event_nmi_handler"]
    own = list(OWN_NS.values())
    assert [e["name"] for e, _ in slices[TICKS:]] == names
    for depth, (event, around) in enumerate(slices[TICKS:]):
        assert around == names[:depth]
        assert event["args"]["stolen_ns"] == own[depth]
        assert event["dur"] * 1000 == event["args"]["elapsed_ns"] == sum(own[depth:])
    assert slices[-2][0]["args"]["irq"] == 61
    assert {event["cat"] for event in events} == {"local", "__metadata"}


def test_a_long_preemption_nests_around_the_interrupt_at_its_cut(ipictl):
    trace = LocalTrace()
    trace.run(1000)
    trace.switch("backup", 200)
    trace.run(10**9 - 4000)
    with trace.irq(61, "eth0"):
        trace.run(9000)
    for _ in range(15):
        trace.run(10**8)
        trace.tick(1000)
    trace.run(1000)
    trace.switch("trader", 100, "S")
    slices = nested(events_of(ipictl, trace))
    turns = [event for event, around in slices if not around]
    assert [event["name"] for event in turns] == ["preempt: backup"] * 3
    assert sum(event["dur"] for event in turns) * 1000 == 25 * 10**8 + 5000 + 16 * 1000
    inner = [(event["name"], event["dur"], around) for event, around in slices if around]
    assert inner == [("eth0", 9, ["preempt: backup"])] + [("tick", 1, ["preempt: backup"])] * 15


def test_a_work_item_that_slept_crosses_nothing(ipictl):
    trace = LocalTrace()
    work = "work struct 00000000000000bb: function slow_work"
    queued = "work struct=00000000000000bb function=slow_work workqueue=events req_cpu=2 cpu=2"
    trace.line("workqueue_queue_work", queued)
    trace.run(1000)
    trace.switch("kworker/2:1", 30)
    trace.run(1000)
    trace.line("workqueue_execute_start", work)
    trace.run(7000)
    trace.switch("trader", 100, "D")
    trace.run(50_000)
    trace.switch("backup", 200)
    trace.run(30_000)
    trace.switch("kworker/2:1", 30, "S")
    trace.run(2000)
    trace.line("workqueue_execute_end", work)
    trace.run(1000)
    trace.switch("trader", 100, "I")
    slices = {event["name"]: event for event, _ in nested(events_of(ipictl, trace))}
    assert slices["slow_work"]["args"]["elapsed_ns"] == 89_000
    assert slices["slow_work"]["args"]["stolen_ns"] == 9000
    assert slices["preempt: backup"]["dur"] == 30


def test_folded_stacks_take_local_hits_only_with_all(ipictl):
    record(ipictl, noisy_trace())
    sent = ipictl.run("export --db db --cpu 2 --format folded")
    assert sent.stdout == ""
    assert f"{TICKS + len(OWN_NS)} other interruptions are left out; --all" in sent.stderr
    every = ipictl.run("export --db db --cpu 2 --format folded --all")
    assert sorted(every.stdout.splitlines()) == [
        "[unknown];[hardirq];eth0-TxRx-3 1",
        "[unknown];[nmi];perf_event_nmi_handler 1",
        "[unknown];[softirq];NET_RX 1",
        f"[unknown];[unknown];tick {TICKS}",
        "[unknown];backup;preempt 1",
    ]
    assert "not kept" not in every.stderr


def test_a_copy_keeps_the_local_tables(ipictl):
    record(ipictl, noisy_trace())
    ipictl.text("export --db db --output copy.db")
    expected = OWN_NS | {"tick": TICKS * 1000}
    for view in "local_hits_per_day", "single_local_hits":
        sums = f"SELECT kind, sum(stolen_ns) FROM {view} GROUP BY kind"
        assert dict(select(ipictl.folder / "copy.db", sums)) == expected
