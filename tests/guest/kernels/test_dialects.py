# SPDX-License-Identifier: GPL-2.0-or-later
"""Every kernel gives the same answers, whatever events ipid has to work them out from."""

import pytest

from support.service import pick, total
from vm.machines import AMD64, ARM64

# What a step of the workload runs on the target: the kind, the function, and how many times.
GENERIC_STEPS = {
    "membarrier": ("call", "ipi_mb", 1),
    "wakeup": ("call", "sched_ttwu_pending", 1),
    "reschedule": ("resched", "reschedule", 1),
}
STEPS = {
    AMD64: {
        **GENERIC_STEPS,
        "munmap": ("call", "flush_tlb_func", 1),
        "msr": ("call", "__rdmsr_safe_on_cpu", 1),
        "static-key": ("call", "do_sync_core", 3),
    },
    # No MSRs, and the hardware flushes other CPUs' TLBs.
    ARM64: {**GENERIC_STEPS, "static-key": ("call", "do_nothing", 1)},
}
COLUMNS = ("cpu", "kind", "function", "comm", "pid", "victim", "hits", "ipis")
BY = "--by cpu,kind,function,comm,victim"

# A feature that is off, and the event that its reason must name.
NO_CSD = {"handler_times": "csd:csd_function_entry", "calls_without_ipi": "csd:csd_queue_cpu"}
NO_OSNOISE = {"osnoise": "osnoise:irq_noise"}
# docs/kernels.md has the same table.
DIALECTS = {
    "6.12": ("csd", NO_OSNOISE),
    "6.12-rt": ("csd", {}),
    "arm64": ("csd", NO_OSNOISE),
    "patched": ("callback", NO_CSD),
    "6.1": ("kprobe", NO_CSD | NO_OSNOISE),
    "6.1-wide": ("kprobe", NO_CSD | NO_OSNOISE),
}


@pytest.mark.machines("6.12", "patched", "6.1", "6.1-wide", "arm64")
def test_known_ipis_give_the_same_rows(ipid, kernel, guest):
    steps = STEPS[guest.machine.arch]
    start = ipid.from_now()

    def send(mode, count, cpu, victim):
        """Returns the row that ipid must have for it."""
        kind, function, each = steps[mode]
        name = f"d{cpu}-{mode}"
        pid = kernel.send(mode, count, cpu=cpu, name=name, victim=victim)
        return (cpu, kind, function, name, pid, victim, count * each, count * each)

    # These modes bring their own thread to the target, which takes a few other IPIs.
    victims = {"membarrier": "trader", "munmap": "trader", "wakeup": "[idle]"}
    expected = [
        send(mode, 50 + cpu, cpu, victim)
        for cpu in kernel.isolated
        for mode, victim in victims.items()
        if mode in steps
    ]
    rows = pick(ipid.top(f"{start} --isolated --comm 'd*' {BY}"), *COLUMNS)
    for row in expected:
        # The sender's exit flushes once more, perhaps before its thread has left the target.
        with_exit = (*row[:-2], row[-2] + 1, row[-1] + 1)
        found = row in rows or ("flush_tlb_func" in row and with_exit in rows)
        assert found, "\n".join(map(str, [row, "is not among", *rows]))

    # Setting up the two threads that take turns adds at most two.
    for cpu in kernel.isolated:
        *row, _, _, _ = send("reschedule", 40, cpu, "trader")
        hits = f"{start} --cpu {cpu} --comm d{cpu}-reschedule --kind resched"
        # Not by cause, as those two may have their own.
        (found,) = ipid.top(f"{hits} --by cpu,kind,function,comm")
        assert pick([found], *COLUMNS[:5]) == [tuple(row)]
        assert 40 <= found["hits"] == found["ipis"] <= 40 + 2

    # A CPU that is held gets nothing but what is sent, so every row is known.
    for cpu in kernel.isolated:
        kernel.spin(cpu, "holder")
    before = {cpu: kernel.settled_ipis(cpu) for cpu in kernel.isolated}
    held = ipid.from_now()
    _, *broadcast = send("static-key", 4, kernel.isolated[0], "holder")
    expected = [(cpu, *broadcast) for cpu in kernel.isolated]
    if "msr" in steps:
        expected += [send("msr", 100 + cpu, cpu, "holder") for cpu in kernel.isolated]

    rows = ipid.top(f"{held} --isolated {BY}")
    assert pick(rows, *COLUMNS) == sorted(expected)
    for cpu in kernel.isolated:
        arrived = kernel.ipis(cpu) - before[cpu]
        assert total([row for row in rows if row["cpu"] == cpu], "ipis") == arrived

    coverage = ipid.ask(f"top {start} --isolated")["coverage"]
    assert coverage["complete"], coverage


@pytest.mark.machines(*DIALECTS)
@pytest.mark.sources("tracefs")
def test_status_names_the_dialect_and_what_it_lacks(ipid, guest, request):
    dialect, lacking = DIALECTS[request.node.callspec.params["guest"]]
    lacking = lacking | {"faults": "BPF", "user_stacks": "BPF"}
    if guest.machine.arch == ARM64:
        lacking["vm_exits"] = "kvm:kvm_exit"
    elif guest.run("test -d /sys/kernel/tracing/events/kvm", check=False).status:
        lacking["vm_exits"] = "KVM was not loaded"
    status = ipid.ask("status")
    off = {name: it for name, it in status["features"].items() if not it["available"]}
    assert (status["dialect"], set(off)) == (dialect, set(lacking))

    text = guest.run("ipictl status").stdout
    assert dialect in text
    for name, feature in off.items():
        assert lacking[name] in feature["reason"]
        assert feature["reason"] in text
