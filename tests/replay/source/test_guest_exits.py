# SPDX-License-Identifier: GPL-2.0-or-later
"""How long a virtual CPU's guest was out for a hit, from traces with known times."""

import re

import pytest

from support.noisy_cpu import noisy_trace
from support.service import pick

VCPU = ("CPU 2/KVM", 900, 1)
CALLSITE = "callsite=generic_exec_single+0x33/0x130"
HANDLER = "generic_smp_call_function_single_interrupt+0x0/0x20"
CALL = "func=do_nothing, csd=00000000feed0001"


def leave(usec, reason="interrupt", task=VCPU):
    return [(task, usec, f"kvm_exit: vcpu 8 reason {reason} rip 0x5 info1 0x0 info2 0x0")]


def enter(usec, task=VCPU):
    return [(task, usec, "kvm_entry: vcpu 8, rip 0x5")]


def ipi(usec, task=VCPU):
    """It is sent 5 us earlier, and takes 4 us."""
    sender = ("sender", 70, 0)
    return [
        (sender, usec - 5, f"csd_queue_cpu: cpu=1 {CALLSITE} {CALL.replace(',', '')}"),
        (sender, usec - 4, f"ipi_send_cpu: cpu=1 {CALLSITE} callback={HANDLER}"),
        (task, usec, "call_function_single_entry: vector=251"),
        (task, usec + 1, f"csd_function_entry: {CALL}"),
        (task, usec + 3, f"csd_function_exit: {CALL}"),
        (task, usec + 4, "call_function_single_exit: vector=251"),
    ]


def device_irq(usec):
    return [
        (VCPU, usec, "irq_handler_entry: irq=61 name=eth0"),
        (VCPU, usec + 2, "irq_handler_exit: irq=61 ret=handled"),
    ]


@pytest.fixture
def ask(ipictl):
    def ask(events, question="events --all"):
        lines = (
            f"{comm:>16}-{tid:<7} [{cpu:03}] d.... {30 + usec / 1e6:.6f}: {event}\n"
            for (comm, tid, cpu), usec, event in sorted(events, key=lambda event: event[1])
        )
        (ipictl.folder / "trace").write_text("".join(lines))
        return ipictl.json(f"{question} --from trace")

    return ask


def test_each_hit_has_the_exit_that_it_was_in(ask):
    first = leave(100) + ipi(102) + device_irq(110) + enter(120)
    own = leave(150, "cpuid") + enter(153)
    second = leave(200) + ipi(201) + enter(209)

    rows = ask(enter(1) + first + own + second)["rows"]

    assert [(row["kind"], row["vcpu"], row["stolen_ns"], row["exit_ns"]) for row in rows] == [
        ("call", 2, 4000, 20000),
        ("irq", 2, 2000, 20000),
        ("call", 2, 4000, 9000),
    ]


def test_a_hit_that_is_reported_after_later_exits_still_has_its_own(ask):
    """A call that never arrives holds up all that are sent after it."""
    stuck = [
        (("sender", 70, 0), 50, f"csd_queue_cpu: cpu=2 {CALLSITE} func=f csd=00000000feed0002")
    ]
    idle = [(("other", 80, 2), 20, "reschedule_exit: vector=253")]
    exits = [
        x for n in range(1, 9) for x in leave(100 * n) + ipi(100 * n + 1) + enter(100 * n + 9 + n)
    ]

    rows = ask(enter(1) + idle + stuck + exits, "events --cpu 1")["rows"]

    assert [row["exit_ns"] for row in rows] == [(9 + n) * 1000 for n in range(1, 9)]


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(leave(100, "hlt") + enter(900), id="halt-on-amd"),
        pytest.param(leave(100, "HLT") + enter(900), id="halt-on-intel"),
        pytest.param(
            [
                *leave(100, "io"),
                (VCPU, 120, "kvm_userspace_exit: reason KVM_EXIT_IO (2)"),
                *enter(900),
            ],
            id="monitor",
        ),
        pytest.param(
            [
                *leave(100),
                (VCPU, 120, "sched_migrate_task: comm=x pid=900 prio=120 orig_cpu=1 dest_cpu=0"),
                *enter(900),
            ],
            id="moved",
        ),
        pytest.param(leave(100) + enter(900, ("CPU 0/KVM", 901, 1)), id="another-enters"),
        pytest.param(leave(100), id="never-back"),
        pytest.param(enter(900), id="no-exit"),
    ],
)
def test_an_exit_that_is_not_the_hits_is_unknown(ask, events):
    rows = ask(enter(1) + ipi(110) + events)["rows"]
    assert pick(rows, "vcpu", "stolen_ns", "exit_ns") == [(2, 4000, None)]


def test_a_thread_with_another_name_has_kvms_id_and_a_filter_on_vm_is_incomplete(ask):
    task = ("qemu-kvm", 900, 1)
    events = leave(100, task=task) + ipi(102, task) + enter(120, task)

    assert pick(ask(events)["rows"], "vm", "vcpu", "exit_ns") == [(None, 8, 20000)]
    assert not ask(events, "top --vm web1")["coverage"]["complete"]
    assert ask(events, "top --vcpu 3")["coverage"]["complete"]


def test_explain_finds_the_cpu_of_a_virtual_cpu_and_no_other_tasks_hits(ask):
    events = enter(1) + leave(100) + ipi(102) + enter(120) + ipi(5000, ("other", 80, 1))

    (own,) = ask(events, "explain --vcpu 2 --at 30.000100 --took 20us")["rows"]
    (other,) = ask(events, "explain --vcpu 2 --at 30.005000 --took 20us")["rows"]

    assert (own["cpu"], own["explained_ns"], own["exit_ns"]) == (1, 4000, 20000)
    assert (other["state"], other["interruptions"]) == ("not-watched", [])
    assert "may have been halted" in other["note"]


@pytest.fixture
def long_exit(ipictl):
    """A capture of every kind. An exit from 103.000 to 103.003 has a tick in its middle."""
    trace = noisy_trace(100 * 10**9)
    trace.switch("CPU 2/KVM", 900, "S")
    trace.line("kvm_entry", "vcpu 8, rip 0x5")
    for second, half_ns in ((101, 2000), (103, 1_500_000), (105, 2000)):
        trace.now = second * 10**9
        trace.line("kvm_exit", "vcpu 8 reason interrupt rip 0x5 info1 0x0 info2 0x0")
        trace.run(half_ns)
        trace.tick(1000)
        trace.run(half_ns)
        trace.line("kvm_entry", "vcpu 8, rip 0x5")
    (ipictl.folder / "trace").write_text(trace.text())
    return "--from trace"


@pytest.mark.parametrize("who", ["--vcpu 2", "--cpu 2"])
@pytest.mark.parametrize(
    ("at", "state"),
    [(102.998, "quiet"), (103.0001, "not-kept"), (103.0028, "not-kept"), (103.005, "quiet")],
)
def test_a_moment_that_an_exit_may_reach_is_not_quiet(ipictl, long_exit, who, at, state):
    stall = f"explain {long_exit} {who} --at {at:.6f} --took 100us"

    (row,) = ipictl.rows(stall)

    assert (row["state"], row["interruptions"]) == (state, [])
    if state != "quiet":
        within = re.search(r"--within \w+", row["note"])[0]
        assert pick(ipictl.rows(f"{stall} {within}")[0]["interruptions"], "kind") == [("tick",)]


@pytest.mark.parametrize(
    ("who", "status"), [("--vcpu 2 --cpu 1", 0), ("--vcpu 7 --cpu 1", 3), ("--vcpu 2 --cpu 0", 3)]
)
def test_a_check_passes_only_for_a_virtual_cpu_that_was_seen_there(ask, ipictl, who, status):
    ask(enter(1) + leave(100) + ipi(102) + enter(120) + leave(5_000_000) + enter(5_000_002))
    result = ipictl.run(f"check --from trace {who} --since @32 --until @34 --max-hits 0")
    assert (result.status, "no hit on record" in result.stdout) == (status, bool(status))


def switch(usec, leaving, coming):
    fields = (
        f"prev_comm={leaving[0]} prev_pid={leaving[1]} prev_prio=120 prev_state=R ==> "
        f"next_comm={coming[0]} next_pid={coming[1]} next_prio=120"
    )
    return [(leaving, usec, f"sched_switch: {fields}")]


def test_two_virtual_cpus_on_one_cpu_each_lose_the_others_turns(ask):
    """The first has had the CPU to itself for long."""
    other = ("CPU 0/KVM", 901, 1)
    events = (
        switch(1, ("<idle>", 0, 1), VCPU)
        + enter(2)
        + leave(500_000)
        + ipi(500_001)
        + enter(500_009)
    )
    for start in (501_000, 504_000):
        events += switch(start, VCPU, other) + switch(start + 1000, other, VCPU)
    events += ipi(505_100)

    rows = ask(events, "top --kind preempt --by vcpu --until @30.5051")["rows"]
    (row,) = ask(events, "explain --vcpu 0 --at 30.501000 --took 3ms")["rows"]
    (first,) = ask(events, "explain --vcpu 2 --at 30.500000 --took 2ms")["rows"]

    assert {(row["vcpu"], row["max_ns"]) for row in rows} == {(2, 1_000_000), (0, 2_000_000)}
    assert (row["vcpu"], row["explained_ns"], row["culprit"]) == (0, 2_000_000, "CPU 2/KVM")
    assert (first["explained_ns"], first["exit_ns"]) == (1_004_000, None)


def test_a_stall_between_hits_on_other_tasks_is_not_called_quiet(ask):
    idle = ("<idle>", 0, 1)
    events = ipi(1_000_000) + ipi(3_000_000) + ipi(5_000_000, idle) + ipi(7_000_000)

    notes = [
        ask(events, f"explain --vcpu 2 --at {second}.000000 --took 20us")["rows"][0]["note"] or ""
        for second in (32, 34, 36)
    ]

    assert ["may have been halted" in note for note in notes] == [False, True, True]
