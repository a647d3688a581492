# SPDX-License-Identifier: GPL-2.0-or-later
"""Each local kind is counted exactly and named, and the remedy that `why` prints stops it."""

import pytest

from support.kernel import MCE_INTERVAL
from support.local_noise import apply_remedy, device_irq, run_time_ns, stray_task, use_shared_folder
from support.service import pick, total
from support.waiting import eventually

pytestmark = pytest.mark.sources("bpf", "tracefs")

X86 = ("6.12", "6.12-rt", "6.1", "6.18", "newest")


@pytest.mark.machines(*X86, "patched", "arm64")
def test_a_stray_task_is_named_timed_and_moved_away(ipid, kernel, guest, cpu):
    kernel.spin(cpu, "trader", fifo=False)
    with stray_task(guest, cpu) as pid:
        window, before = f"{ipid.from_now()} --cpu {cpu}", run_time_ns(guest, pid)
        guest.run(f"kill -CONT {pid}; sleep 4; kill -STOP {pid}; sleep 0.3")
        ran_ns = run_time_ns(guest, pid) - before

        rows = ipid.top(f"{window} --cause stray-task --by kind,comm,unit,victim")
        assert pick(rows, "kind", "comm", "unit", "victim", "pid") == [
            ("preempt", "backup", "backup.service", "trader", pid)
        ]
        print(f"stolen {rows[0]['stolen_ns']} ns, by the scheduler {ran_ns} ns")
        ticks = ipid.top(f"{window} --kind tick --by cause,comm")
        # The scheduler's figure has the ticks in the task's turns, which are half of them.
        with_ticks = rows[0]["stolen_ns"] + ticks[0]["stolen_ns"] / 2
        assert with_ticks == pytest.approx(ran_ns, rel=0.05)
        assert pick(ticks[:1], "cause", "comm") == [("tick-runnable", "backup")]
        assert ticks[0]["hits"] >= 0.95 * total(ticks) >= 100

        check = f"ipictl check {window} --max-stolen 500ms"
        assert guest.run(f"{check} --all", check=False).status == 2
        assert "--all" in guest.run(check).stdout
        assert ipid.alerts("IPID_RULE=isolated-stray-task", "IPID_UNIT=backup.service")

        guest.run(f"kill -CONT {pid}; sleep 0.3")
        apply_remedy(ipid, f"{window} --cause stray-task")
        guest.run("sleep 0.5")
        window = f"{ipid.from_now()} --cpu {cpu}"
        guest.run("sleep 1")
        assert ipid.top(f"{window} --cause stray-task,tick-runnable") == []


@pytest.mark.machines(*X86, "patched", "arm64")
def test_a_device_irq_is_counted_named_and_moved_away(ipid, kernel, guest, cpu):
    kernel.spin(cpu, "trader")
    with device_irq(guest, kernel, cpu) as (number, name):
        window, before = f"{ipid.from_now()} --cpu {cpu}", kernel.counters(cpu)[str(number)]
        use_shared_folder(guest, 50)
        count = kernel.counters(cpu)[str(number)] - before

        assert count >= 50
        rows = ipid.top(f"{window} --kind irq --by function,irq,comm,cause,victim")
        assert pick(rows, "function", "irq", "comm", "cause", "victim", "hits", "interrupts") == [
            (name, number, "[hardirq]", "device-irq", "trader", count, count)
        ]
        assert ipid.alerts("IPID_RULE=isolated-device-irq", f"IPID_IRQ={number}")
        sent = ipid.ask(f"top {window}")
        assert sent["coverage"]["other_interruptions"] >= count
        assert "irq" not in {row["kind"] for row in sent["rows"]}

        apply_remedy(ipid, f"{window} --kind irq")
        use_shared_folder(guest, 2)
        window, before = f"{ipid.from_now()} --cpu {cpu}", kernel.counters(cpu)[str(number)]
        use_shared_folder(guest)
        assert kernel.counters(cpu)[str(number)] == before
        assert ipid.top(f"{window} --kind irq") == []


@pytest.mark.machines(*X86, "arm64")
def test_a_pinned_hrtimer_names_who_armed_it(ipid, guest, cpu):
    window = ipid.from_now()
    command = f"ipid-workload sample --count 40 --cpu {cpu} --from {cpu} --name profiler"
    pid = int(guest.run(command).stdout)

    rows = ipid.top(f"{window} --kind timer --function 'perf_*' --by cpu,function,comm,cause")
    assert pick(rows, "cpu", "function", "comm", "pid", "cause", "hits") == [
        (cpu, "perf_swevent_hrtimer", "profiler", pid, "timer-perf", 40)
    ]


@pytest.mark.machines(*X86)
def test_a_wheel_timer_is_counted_and_switched_off(ipid, kernel, guest, cpu):
    """Each run of the machine-check timer adds one to the row MCP."""
    kernel.spin(cpu, "trader", fifo=False)
    try:
        # Only a write that changes the interval polls.
        guest.run(f"echo 300 >{MCE_INTERVAL}")
        window, before = f"{ipid.from_now()} --cpu {cpu}", kernel.counters(cpu)["MCP"]
        guest.run(f"echo 0 >{MCE_INTERVAL}")
        polls_of_a_write = kernel.counters(cpu)["MCP"] - before
        guest.run(f"echo 1 >{MCE_INTERVAL}")
        eventually(
            lambda: kernel.counters(cpu)["MCP"] >= before + 2 * polls_of_a_write + 3, "three polls"
        )
        apply_remedy(ipid, f"{window} --kind timer --function mce_timer_fn")
        count = kernel.counters(cpu)["MCP"] - before - 3 * polls_of_a_write
        guest.run("sleep 2")

        rows = ipid.top(f"{window} --kind timer --function 'mce_*' --by function,cause,victim")
        assert pick(rows, "function", "cause", "victim", "hits") == [
            ("mce_timer_fn", "timer-mce", "trader", count)
        ]
        assert total(ipid.top(f"{window} --cause tick-timer")) >= 1
    finally:
        guest.run(f"echo 0 >{MCE_INTERVAL}")


@pytest.mark.machines(*X86, "arm64")
def test_a_network_softirq_names_what_raised_it(ipid, kernel, guest, cpu):
    window, before = ipid.from_now(), kernel.counters(cpu, "softirqs")["NET_RX"]
    guest.run(f"taskset -c {cpu} bash -c 'for i in {{1..30}}; do echo >/dev/udp/127.0.0.1/9; done'")
    count = kernel.counters(cpu, "softirqs")["NET_RX"] - before

    assert count >= 30
    rows = ipid.top(f"{window} --cpu {cpu} --kind softirq --function NET_RX --by comm,cause")
    assert pick(rows, "comm", "cause", "hits") == [("[softirq]", "softirq-network", count)]
    assert (
        total(ipid.top(f"{window} --cpu {cpu} --kind softirq --function NET_RX --via bash")) == 30
    )


@pytest.mark.machines(*X86)
def test_an_nmi_names_its_handler(ipid, kernel, guest, cpu):
    kernel.spin(cpu, "trader")
    window, before = ipid.from_now(), kernel.counters(cpu)["NMI"]
    # A CPU holds one NMI back at most, and the sender does not always wait for the handler.
    guest.run("for i in 1 2 3; do echo l >/proc/sysrq-trigger; sleep 0.3; done")

    assert kernel.counters(cpu)["NMI"] - before == 3
    rows = ipid.top(f"{window} --cpu {cpu} --kind nmi --by function,comm,cause,victim")
    assert pick(rows, "function", "comm", "cause", "victim", "hits") == [
        ("nmi_cpu_backtrace_handler", "[nmi]", "nmi-backtrace", "trader", 3)
    ]
    assert rows[0]["stolen_ns"] > 0


@pytest.mark.machines("6.12", "6.18", "newest")
def test_an_ipi_from_a_timer_names_its_callback(ipid, kernel, cpu):
    window = ipid.from_now()
    kernel.send("timer", 20, cpu=cpu, name="alarm")

    rows = ipid.top(
        f"{window} --cpu {cpu} --comm '[hardirq]' --function sched_ttwu_pending --by via"
    )
    assert pick(rows, "via", "hits") == [("timerfd_tmrproc", 20)]
