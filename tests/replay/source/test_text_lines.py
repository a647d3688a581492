# SPDX-License-Identifier: GPL-2.0-or-later
"""The traps in a trace's text, a few lines for each."""

import os
import pty
import select
import subprocess

import pytest

from support.service import assert_one_line_error

HANDLER = "generic_smp_call_function_single_interrupt+0x0"
RESCHEDULE = "ipi_send_cpu: cpu=1 callsite=wakeup_preempt+0x37 callback=0x0"


def lines(*events, head="app-7 [000] d..1."):
    """An event is its text, or a head and its text. They are a microsecond apart."""
    pairs = (event if isinstance(event, tuple) else (head, event) for event in events)
    return "".join(f"  {who}  5.{i:06}: {what}\n" for i, (who, what) in enumerate(pairs))


def queue(cpu, function, callsite="generic_exec_single+0x33"):
    return f"csd_queue_cpu: cpu={cpu} callsite={callsite} func={function} csd=0xff0{cpu}"


def send(cpu):
    return f"ipi_send_cpu: cpu={cpu} callsite=generic_exec_single+0x33 callback={HANDLER}"


def broadcast(mask, callsite="on_each_cpu+0x24", callback="do_sync_core"):
    return f"ipi_send_cpumask: cpumask={mask} callsite={callsite} callback={callback}"


@pytest.fixture
def ask(ipictl):
    def ask(text, by, *values):
        (ipictl.folder / "trace").write_text(text)
        answer = ipictl.json(f"top --from trace --by {by}")
        keys = [*by.split(","), *values]
        return {tuple(row[key] for key in keys) for row in answer["rows"]}, answer["coverage"]

    return ask


@pytest.mark.parametrize(
    ("text", "cpus"),
    [
        ("# tracer: nop\n" + lines(broadcast("6")), {1, 2}),
        ("cpus=8\n" + lines(broadcast("6")), {6}),
        (lines(broadcast("6", "on_each_cpu+0x24/0x40")), {1, 2}),
        (lines(broadcast("6")), {6}),
        (lines(broadcast("6", "0xffffffff81000000"), broadcast("c")), {1, 2, 3}),
        (lines(broadcast("6", "0xffffffff81000000"), broadcast("2-3")), {2, 3, 6}),
        ("cpus=72\n" + lines(broadcast("80,00000000,00000006")), {1, 2, 71}),
        (lines(broadcast("2,10")), {2, 10}),
    ],
)
def test_a_mask_is_read_as_its_form_writes_it(ask, text, cpus):
    assert ask(text, "cpu")[0] == {(cpu,) for cpu in cpus}


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("do_sync_core+0x0/0x30", "do_sync_core"),
        ("do_sync_core.llvm.123+0x0", "do_sync_core"),
        ("do_sync_core.constprop.0.isra.0", "do_sync_core"),
        ("ack_kick [kvm]", "ack_kick"),
        ("ack_kick+0x0/0x10 [kvm]", "ack_kick"),
        ("0xffffffffc0001230", None),
        ("ffffffffc0001230", None),
    ],
)
def test_symbols(ask, symbol, name):
    rows, coverage = ask(lines(queue(1, symbol, symbol), send(1)), "function,callsite", "hits")
    assert (rows, coverage["complete"]) == ({(name, name, 1)}, True)


@pytest.mark.parametrize(
    ("head", "comm", "context"),
    [
        ("web worker-1-7 [000] d..1.", "web worker-1", "task"),
        ("kworker/u8:3-7 (      7) [000] d..1", "kworker/u8:3", "task"),
        ("(sd-pam)-7 (-------) [000]", "(sd-pam)", None),
        ("a: b-7 [000] .....", "a: b", "task"),
        ("-1 [2] 1.0: x: -7 [000] .....", "-1 [2] 1.0: x: ", "task"),
        ("one:             a: b-7 [000] .....", "a: b", "task"),
        ("<...>-7 [000] .....", None, "task"),
        ("<idle>-0 [000] .....", "[idle]", "task"),
        ("app-7 [000] dN.h1..", "[hardirq]", "hardirq"),
        ("app-7 [000] d.H1.", "[hardirq]", "hardirq"),
        ("app-7   0d.s1.", "[softirq]", "softirq"),
        ("app-7 [000] d.Z1.", "[nmi]", "nmi"),
    ],
)
def test_the_first_columns(ask, head, comm, context):
    assert ask(lines(RESCHEDULE, head=head), "comm,context")[0] == {(comm, context)}


def test_perf_names_a_task_as_it_was_at_the_time(ask):
    heads = ["old 1 7 [000]", "new 6/7 [000]", ":8 8 [000]", ":-1 -1 [000]"]
    text = lines(*((head, f"ipi:{RESCHEDULE}") for head in heads))
    assert ask(text, "comm", "hits")[0] == {("old 1", 1), ("new", 1), (None, 2)}


def test_a_request_inside_another_without_flags(ask):
    text = lines(queue(2, "outer"), queue(1, "inner"), send(1), send(2), head="app-7 [000]")
    assert ask(text, "function", "hits", "ipis")[0] == {("outer", 1, 1), ("inner", 1, 1)}


def test_a_possible_bystander_is_not_blamed_for_the_work_it_queued(ask):
    text = lines(
        "workqueue_queue_work: work struct=0xf0 function=job workqueue=events req_cpu=8 cpu=-1",
        ("kworker/u8:1-9 [001] .....", "workqueue_execute_start: work struct 0xf0: function job"),
        ("kworker/u8:1-9 [001] .....", queue(2, "f")),
        head="app-7 [000]",
    )
    assert ask(text, "comm,via")[0] == {("kworker/u8:1", "job")}


def test_two_instances_count_once(ask):
    text = lines(RESCHEDULE, ("other:              app-7 [000] d..1.", RESCHEDULE))
    assert ask(text, "cpu", "hits")[0] == {(1, 1)}


def test_the_patched_kernel(ask):
    text = lines(
        broadcast("00000000,0000000c", callback="do_sync_core+0x0/0x30"),
        broadcast("00000000,00000002", callback="0x0"),
    )
    expected = {(2, "do_sync_core", 1), (3, "do_sync_core", 1), (1, "reschedule", 1)}
    assert ask(text, "cpu,function", "ipis")[0] == expected


def test_arm64(ask):
    text = lines(
        queue(1, "do_nothing"),
        send(1),
        "ipi_raise: target_mask=00000000,00000002 (Function call interrupts)",
        ("loop-9 [001] d.h1.", "ipi_entry: (Function call interrupts)"),
        ("loop-9 [001] d.h1.", "ipi_exit: (Function call interrupts)"),
    )
    assert ask(text, "victim", "hits", "ipis", "stolen_ns")[0] == {("loop", 1, 1, 1000)}


@pytest.mark.parametrize(
    "line",
    [
        "CPU:2 [LOST 118 EVENTS]",
        "CPU:2 [118 EVENTS DROPPED]",
        "a 7 [002] 5.000001: PERF_RECORD_LOST lost 118",
    ],
)
def test_loss(ask, line):
    coverage = ask(lines(RESCHEDULE) + line + "\n", "cpu")[1]
    assert (coverage["complete"], coverage["lost_events"]) == (False, 118)


@pytest.mark.parametrize(
    "line",
    [
        lines(queue(1, "flush_tlb_func")).partition("_func")[0],
        lines(send(1)).partition("ic_smp")[0],
        lines(send(1)).partition("nd_cpu")[0],
        lines(send(1)).partition("00000:")[0],
        lines(send(1)).replace(" callsite", "\nsite"),
        lines(send(1)).replace("[000]", "000"),
        lines(send(99999)),
        lines("call_function_entry: vector=252", head="app"),
    ],
)
def test_a_line_that_cannot_be_read_is_lost_and_named(ask, line):
    rows, coverage = ask("Title\n" + lines(send(1)) + line, "cpu", "hits")
    assert (rows, coverage["complete"], coverage["lost_events"]) == ({(1, 1)}, False, 1)
    assert any("line 3" in note for note in coverage["notes"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lines(broadcast("6", "0xffffffff81000000")).encode(), ["trace:1", "hex", "cpus="]),
        (
            lines("kmalloc: call_site=f+0x1", "schedule <-worker_thread").encode(),
            ["no IPI event", "it has kmalloc, lines of a tracer", "trace-cmd record"],
        ),
        (lines(RESCHEDULE).replace("=", "=3D").encode(), ["trace:1", "quoted-printable"]),
        (
            (lines(RESCHEDULE).replace("5.", "9.") + lines(RESCHEDULE)).encode(),
            ["trace:2", "backwards"],
        ),
        (b"PERFILE2\x68\0\0\0", ["perf script"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_refusal_names_its_cause(ipictl, content, words):
    (ipictl.folder / "trace").write_bytes(content)
    assert_one_line_error(ipictl.run("top --from trace"), *words)


def test_a_terminal_shows_progress_and_is_left_clean(ipictl):
    screen, terminal = pty.openpty()
    ipictl.environment["TERM"] = "xterm"
    process = ipictl.start("top --from - --csv", stdin=subprocess.PIPE, stderr=terminal)
    for _ in range(1200):
        os.write(process.stdin.fileno(), b"\n")
        if select.select([screen], [], [], 0.05)[0]:
            break
    assert "reschedule" in process.communicate(lines(RESCHEDULE).encode(), timeout=60)[0].decode()
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert b"Receiving" in shown
    assert shown.endswith(b"\r\x1b[K$")
