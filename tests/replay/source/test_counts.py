# SPDX-License-Identifier: GPL-2.0-or-later
"""Each capture gives the counts of captures/README.md and of trace-cmd."""

import re
import subprocess
from collections import Counter

import pytest

from support.service import assert_one_line_error, pick

KEY_FLIPS = [("key-flipper", cpu, "do_sync_core", 6) for cpu in (1, 2, 3)]
BASIC_LOAD = [("barrier", 2, "ipi_mb", 20), ("msr-reader", 3, "__rdmsr_safe_on_cpu", 10)]


@pytest.mark.parametrize(
    ("comm", "cpu", "kind", "function", "hits", "victim"),
    [
        ("barrier", 2, "call", "ipi_mb", 50, "trader"),
        ("msr-reader", 3, "call", "__rdmsr_safe_on_cpu", 40, "spinner"),
        ("key-flipper", 3, "call", "do_sync_core", 6, "spinner"),
        ("waker", 3, "call", "sched_ttwu_pending", 15, "[idle]"),
    ],
)
def test_a_sender_and_its_victim(ipictl, top, pids, comm, cpu, kind, function, hits, victim):
    rows = ipictl.rows(
        f"{top} --comm {comm} --cpu {cpu} --function {function} --by kind,context,victim"
    )
    assert pick(rows, "kind", "context", "victim", "hits") == [(kind, "task", victim, hits)]
    assert rows[0]["tid"] == pids["full", comm]


def test_tlb_flushes_include_the_threads_exit(ipictl, top):
    rows = ipictl.rows(f"{top} --comm unmapper --function flush_tlb_func --cpu 3")
    assert pick(rows, "hits", "ipis") == [(1, 1), (30, 30)]
    assert [row["hits"] for row in rows if row["cause"] == "tlb-munmap"] == [30]


def test_reschedules(ipictl, top):
    rows = ipictl.rows(f"{top} --comm preempter --callsite __sched_setscheduler --cpu 2")
    assert pick(rows, "kind", "function", "hits", "ipis") == [("resched", "reschedule", 10, 10)]


def test_a_broadcast_is_a_hit_on_each_cpu(ipictl, top):
    rows = ipictl.rows(f"{top} --comm key-flipper --function do_sync_core")
    assert pick(rows, "comm", "cpu", "function", "hits") == KEY_FLIPS


def test_an_interrupt_does_not_blame_the_task_under_it(ipictl, top):
    wakeups = f"{top} --cpu 2 --function sched_ttwu_pending --by comm,context"
    assert ipictl.rows(f"{wakeups} --comm bystander") == []

    (row,) = ipictl.rows(f"{wakeups} --comm [hardirq]")
    assert (row["context"], row["pid"], row["tid"]) == ("hardirq", None, None)
    # The guest's own timers can add to the workload's.
    assert row["hits"] >= 12


def test_version_6_with_a_named_instance(ipictl):
    rows = ipictl.rows(
        "top --from captures/instance-v6.dat --comm barrier,msr-reader,key-flipper"
        " --function 'ipi_mb,__rdmsr*,do_sync_core'"
    )
    assert pick(rows, "comm", "cpu", "function", "hits") == sorted(BASIC_LOAD + KEY_FLIPS)


@pytest.mark.parametrize("capture", ["full", "instance-v6"])
def test_every_call_agrees_with_trace_cmd(ipictl, report, capture):
    pattern = r"csd_queue_cpu: +cpu=(\d+) (?!.*irq_work).* func=(\w+)"
    found = (re.search(pattern, line) for line in report(capture))
    expected = Counter((int(match[1]), match[2]) for match in found if match)

    # An IPI whose call was queued before the capture began has no function.
    rows = ipictl.rows(f"top --from captures/{capture}.dat --kind call --function '*'")
    counted = Counter()
    for row in rows:
        counted[row["cpu"], row["function"]] += row["hits"]
    assert expected
    assert counted == expected


@pytest.mark.parametrize("capture", ["full", "instance-v6", "sends-only"])
def test_every_ipi_agrees_with_trace_cmd(ipictl, report, capture):
    expected = Counter()
    for line in report(capture):
        if match := re.search(r"ipi_send_cpu(?:mask)?: +cpu(?:mask)?=([-,\d]+)", line):
            for first, _, last in (part.partition("-") for part in match[1].split(",")):
                expected.update(range(int(first), int(last or first) + 1))

    rows = ipictl.rows(f"cpus --from captures/{capture}.dat")
    assert pick(rows, "cpu", "ipis") == sorted(expected.items())


def test_sends_alone_give_counts_and_name_the_missing_event(ipictl):
    answer = ipictl.json(
        "top --from captures/sends-only.dat --comm barrier --callsite 'membarrier*'"
    )
    assert pick(answer["rows"], "cpu", "function", "hits", "ipis") == [(2, None, 20, 20)]
    assert "csd_queue_cpu" in " ".join(answer["coverage"]["notes"])


def test_a_whole_capture_is_complete(ipictl, top):
    answer = ipictl.json(top)
    coverage = answer["coverage"]
    assert (coverage["complete"], coverage["lost_events"], coverage["cpus"]) == (True, 0, "0-3")
    assert coverage["observed_usec"] == answer["until_usec"] - answer["since_usec"] > 0


def test_lost_events_make_every_form_incomplete(ipictl, report):
    flood = "top --from captures/lost.dat --function ipi_mb"
    kept = sum("func=ipi_mb" in line for line in report("lost"))

    answer = ipictl.json(flood)
    assert 0 < kept < 5000
    assert sum(row["hits"] for row in answer["rows"]) == kept
    assert not answer["coverage"]["complete"]
    assert answer["coverage"]["lost_events"] > 0
    assert re.search("Incomplete: .*lost", ipictl.text(flood).splitlines()[-1])

    as_csv = ipictl.run(f"{flood} --csv")
    assert as_csv.status == 0
    assert re.fullmatch("ipictl: incomplete: .*lost.*\n", as_csv.stderr)
    assert "lost" not in as_csv.stdout


def test_a_capture_without_ipi_events_is_an_error(ipictl):
    assert_one_line_error(ipictl.run("top --from captures/no-ipi.dat"), "ipi_send_cpu", "--all")
    local = ipictl.json("top --all --from captures/no-ipi.dat")
    assert {row["kind"] for row in local["rows"]} == {"preempt"}
    assert not local["coverage"]["complete"]


def test_standard_input_as_a_file_and_as_a_pipe(ipictl):
    capture = ipictl.folder / "captures/full.dat"
    expected = ipictl.run(f"top --json --from {capture}")
    assert expected.status == 0

    with capture.open("rb") as file:
        assert ipictl.run("top --json --from -", stdin=file) == expected
    piped = ipictl.start("top --json --from -", stdin=subprocess.PIPE)
    assert ipictl.finish(piped, capture.read_bytes()) == expected
