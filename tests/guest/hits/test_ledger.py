# SPDX-License-Identifier: GPL-2.0-or-later
"""The ledger as a whole, against /proc/interrupts and against the osnoise tracer."""

import re
from collections import Counter
from contextlib import contextmanager

import pytest

from support.kernel import INSTANCES, TRACEFS
from support.local_noise import device_irq, stray_task, use_shared_folder
from support.service import between, total

pytestmark = pytest.mark.sources("bpf", "tracefs")

LOAD = (
    "stress-ng -q --vm 1 --vm-bytes 8M --fork 1 --udp 1 --timer 1 --timer-freq 200"
    " --hdd 1 --hdd-bytes 2M --membarrier 1 --procfs 1 --tlb-shootdown 1"
)
BENCHMARKS = {
    "oslat": "oslat -q -c {cpu} -C 0 -D 10",
    "cyclictest": "cyclictest -q -a {cpu} --mainaffinity 0 -t 1 -p 90 -i 2000 -D 10",
}
NOISE_LINE = re.compile(
    r"\[(\d+)\].* (\d+\.\d+): (irq|thread|softirq)_noise: +(.*?):(\d+) start .* duration (\d+) ns"
)


def now_usec(ipid):
    return ipid.ask("top --limit 1")["until_usec"]


@pytest.mark.long
@pytest.mark.machines("6.12", "6.12-rt", "6.1")
@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_nearly_all_is_in_the_ledger_and_has_a_cause(ipid, kernel, guest, scratch, cpu, benchmark):
    ipid.await_stacks()
    window, before = f"{ipid.from_now()} --cpu {cpu}", kernel.interrupts(cpu)
    guest.run(
        f"cd {scratch}; {LOAD} & {BENCHMARKS[benchmark].format(cpu=cpu)}; kill -INT $!; wait",
        timeout=400,
    )
    counted = kernel.interrupts(cpu) - before

    rows = ipid.top(f"{window} --all --limit 0 --by kind,function,cause")
    unknown = [
        (row["kind"], row["function"], row["hits"]) for row in rows if row["cause"] == "unknown"
    ]
    print(f"{total(rows, 'interrupts')} of {counted} interrupts")
    print(f"of {total(rows)} hits, unknown: {unknown}")
    assert total(rows, "interrupts") == pytest.approx(counted, rel=0.01, abs=2)
    assert sum(hits for *_, hits in unknown) <= 0.05 * total(rows)


@pytest.mark.machines("6.12", "6.12-rt", "6.1", "patched", "6.18", "newest", "arm64")
def test_every_interrupt_that_the_kernel_counted_is_there(ipid, kernel, guest, cpu):
    kernel.spin(cpu, "trader", fifo=False)
    with device_irq(guest, kernel, cpu), stray_task(guest, cpu) as pid:
        window, before = f"{ipid.from_now()} --cpu {cpu}", kernel.interrupts(cpu)
        guest.run(f"kill -CONT {pid}")
        use_shared_folder(guest)
        kernel.send("static-key", 2, cpu=cpu, name="toggler")
        guest.run(f"kill -STOP {pid}; sleep 0.5")
        counted = kernel.interrupts(cpu) - before
        answer = ipid.ask(f"noise {window}")

    (row,) = answer["rows"]
    assert answer["coverage"]["complete"], answer["coverage"]
    # A timer can fire between the test's reading and ipid's.
    assert row["interrupts"] == pytest.approx(counted, abs=3)
    assert row["kernel_interrupts"] == pytest.approx(counted, abs=3)


@pytest.mark.parametrize("setting", ["Noise=no", "Cost=no"])
def test_what_is_not_recorded_is_still_counted(ipid, kernel, guest, cpu, setting):
    ipid.configure(f"[Daemon]\n{setting}\n")
    with device_irq(guest, kernel, cpu) as (number, _):
        window, before = f"{ipid.from_now()} --cpu {cpu}", kernel.counters(cpu)[str(number)]
        use_shared_folder(guest)
        count = kernel.counters(cpu)[str(number)] - before
        answer = ipid.ask(f"noise {window}")

    assert answer["rows"][0]["kernel_interrupts"] >= count >= 20
    assert answer["coverage"]["untraced_interrupts"] >= count
    assert not answer["coverage"]["complete"]
    assert setting in " ".join(answer["coverage"]["notes"])
    assert ipid.ask(f"top {window}")["coverage"]["complete"]


@contextmanager
def osnoise(guest, cpu):
    """The tracer, with no workload of its own. Yields its instance, which does not record yet."""
    peer, settings = f"{INSTANCES}/peer", f"{TRACEFS}/osnoise"
    guest.run(f"""
        echo NO_OSNOISE_WORKLOAD >{settings}/options; echo {cpu} >{settings}/cpus
        mkdir {peer}; cd {peer}; echo osnoise >current_tracer
        echo 0 >tracing_on; echo 1 >events/osnoise/enable
    """)
    try:
        yield peer
    finally:
        guest.run(f"""
            echo nop >{peer}/current_tracer; rmdir {peer}
            echo OSNOISE_WORKLOAD >{settings}/options; echo all >{settings}/cpus
        """)


def read_noise(text, cpu):
    """For each sort of noise and each name: how often, and for how long."""
    counts, times = Counter(), Counter()
    for match in NOISE_LINE.finditer(text):
        if int(match[1]) == cpu:
            counts[match[3], match[4]] += 1
            times[match[3], match[4]] += int(match[6])
    return counts, times


@pytest.mark.machines("6.12-rt")
def test_counts_and_times_agree_with_the_osnoise_tracer(ipid, kernel, guest, cpu):
    """Under PREEMPT_RT the tracer has no softirqs: their time is part of their thread's."""
    kernel.spin(cpu, "trader", fifo=False)
    with (
        osnoise(guest, cpu) as peer,
        device_irq(guest, kernel, cpu) as (_, device),
        stray_task(guest, cpu) as pid,
    ):
        guest.run(f"sleep 1.5; echo 1 >{peer}/tracing_on")
        start = now_usec(ipid)
        guest.run(f"kill -CONT {pid}; sleep 2; kill -STOP {pid}")
        use_shared_folder(guest, 100)
        guest.run(f"sleep 1.5; echo 0 >{peer}/tracing_on")
        window = f"{between(start, now_usec(ipid))} --cpu {cpu}"
        counts, times = read_noise(guest.run(f"cat {peer}/trace").stdout, cpu)
    rows = ipid.top(f"{window} --all --limit 0 --by kind,function,comm,context")

    def of(*kinds, **fields):
        return [row for row in rows if row["kind"] in kinds and fields.items() <= row.items()]

    # The tracer's hooks, and the event that it writes, lie between ipid's two events.
    for name, mine in (
        (device, of("irq", function=device)),
        ("local_timer", of("tick", "timer", context="hardirq")),
    ):
        count, extra_ns = counts["irq", name], total(mine, "stolen_ns") - times["irq", name]
        print(f"{name}: {total(mine, 'interrupts')} for {count}, {extra_ns // count} ns more each")
        assert total(mine, "interrupts") == pytest.approx(count, abs=0 if name == device else 2)
        assert abs(extra_ns) < max(0.2 * times["irq", name], 50_000 * count)

    threads = {name for sort, name in counts if sort == "thread"} - {"trader"}
    assert "backup" in threads
    assert any(name.startswith("irq/") for name in threads)
    for name in threads:
        assert total(of("preempt", comm=name)) == pytest.approx(counts["thread", name], abs=1)
    in_threads = of("preempt", "work") + of("softirq", "timer", context="softirq")
    theirs_ns = sum(times["thread", name] for name in threads)
    print(f"threads with their softirqs: {total(in_threads, 'stolen_ns')} ns for {theirs_ns}")
    assert total(in_threads, "stolen_ns") == pytest.approx(theirs_ns, rel=0.03)
