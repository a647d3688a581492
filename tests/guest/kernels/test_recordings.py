# SPDX-License-Identifier: GPL-2.0-or-later
"""What other tools record on each kernel is read as the workload made it."""

import json

import pytest

from support import needs
from support.kernel import INSTANCES
from support.service import pick, total

pytestmark = pytest.mark.long

COUNT = 25
BARRIERS = f"ipid-workload membarrier --count {COUNT} --fifo --name recorded --cpu"


def ask(guest, text, question):
    return json.loads(guest.run(f"{text} | ipictl {question} --json --from -", timeout=200).stdout)


@pytest.mark.machines("6.12", "6.18", "newest", "arm64")
def test_trace_cmd_and_the_kernels_text(stopped_ipid, guest, scratch, cpu):
    events = "-e ipi -e csd" + " -e irq_vectors" * (guest.machine.arch.debian_name == "amd64")
    guest.run(
        f"""
        cd {scratch}; trace-cmd start -B recorded {events}
        {BARRIERS} {cpu}; trace-cmd stop -B recorded
        cp /sys/kernel/tracing/instances/recorded/trace whole
        cp /sys/kernel/tracing/instances/recorded/per_cpu/cpu{cpu}/trace one
        trace-cmd extract -B recorded -o trace.dat
        """,
        timeout=400,
    )
    question = f"top --cpu {cpu} --function ipi_mb --by comm,cause"

    for text, sender in [
        (f"cat {scratch}/trace.dat", "recorded"),
        (f"gzip <{scratch}/whole", "recorded"),
        (f"cat {scratch}/one", None),
        (f"grep -v ': ipi_send_' {scratch}/whole | grep -v '^#'", "recorded"),
    ]:
        answer = ask(guest, text, question)
        rows = pick(answer["rows"], "comm", "cause", "hits", "ipis")
        assert rows == [(sender, "membarrier", COUNT, COUNT)], text
        assert answer["rows"][0]["stolen_ns"] > 0
        # One CPU's file has the header of all. Without its send, an irq_work could be any function.
        if sender and "grep" not in text:
            assert answer["coverage"]["complete"], (text, answer["coverage"]["notes"])


@pytest.mark.machines("6.12-rt")
def test_rtla_timerlat(stopped_ipid, guest, kernel, scratch, cpu):
    """It saves its trace once a task has kept its thread waiting for half a second."""
    kernel.spin(cpu, fifo=False)
    before = kernel.ipis(cpu)
    guest.run(
        f"""
        cd {scratch}
        taskset -c 0 rtla timerlat top -q -c {cpu} -p 20000 -d 60s -T 500000 -t >table &
        until grep -qs timer_latency {INSTANCES}/osnoise_trace*/trace; do sleep 0.5; done
        ipid-workload msr --count {COUNT} --cpu {cpu} --name recorded
        timeout -s KILL 1 chrt -f 99 taskset -c {cpu} cat /dev/zero >/dev/null || true
        wait $! || true; mv timerlat_trace.txt trace
        """,
        timeout=200,
    )
    lines = guest.run(f"cat {scratch}/trace").stdout.splitlines()
    own = [line for line in lines if f"[{cpu:03}]" in line and " irq_noise: " in line]

    answer = ask(guest, f"cat {scratch}/trace", f"top --all --cpu {cpu} --by kind")
    hits = dict(pick(answer["rows"], "kind", "hits"))
    assert hits["call"] == sum("call_function" in line for line in own) >= COUNT
    assert hits["timer"] == sum("local_timer" in line for line in own)
    assert total(answer["rows"], "ipis") <= kernel.ipis(cpu) - before
    assert answer["coverage"]["lost_events"] == 0


@needs.X86
def test_perfs_own_file(stopped_ipid, guest, scratch, cpu):
    record = "perf record -a -e csd:csd_queue_cpu -e ipi:ipi_send_cpu"
    guest.run(f"cd {scratch}; {record} -- {BARRIERS} {cpu}", timeout=200)

    answer = ask(guest, f"gzip <{scratch}/perf.data", f"top --cpu {cpu} --function ipi_mb")
    assert pick(answer["rows"], "comm", "hits", "ipis") == [("recorded", COUNT, COUNT)]
