# SPDX-License-Identifier: GPL-2.0-or-later
"""Traces that have only some of the events, or that are printed in another way."""

import pytest

from support.service import assert_one_line_error, pick, total

HANDLER = "generic_smp_call_function_single_interrupt+0x0/0x20"
CALLSITE = "callsite=membarrier_private_expedited+0x1a0/0x2f0"
SENDS = [
    ("gc", 811, 1, 0, f"csd_queue_cpu: cpu=6 {CALLSITE} func=ipi_mb csd=00000000feed0001"),
    ("gc", 811, 1, 2, f"ipi_send_cpu: cpu=6 {CALLSITE} callback={HANDLER}"),
]
INTERRUPT = [
    ("pricer", 900, 6, 10, "call_function_single_entry: vector=251"),
    ("pricer", 900, 6, 17, "call_function_single_exit: vector=251"),
]
FUNCTION = [
    ("pricer", 900, 6, 11, "csd_function_entry: func=ipi_mb, csd=00000000feed0001"),
    ("pricer", 900, 6, 15, "csd_function_exit: func=ipi_mb, csd=00000000feed0001"),
]
WHOLE = SENDS + INTERRUPT + FUNCTION
USUAL = "{comm:>16}-{tid:<7} [{cpu:03}] {flags} {seconds:12.6f}: {event}"
KEYS = ("cpu", "hits", "ipis", "stolen_ns", "function", "comm", "cause")
CLEAN = [(6, 4, 4, 28000, "ipi_mb", "gc", "membarrier")]


def text(events, form=USUAL, times=4):
    """The events, a tenth of a second apart each time."""
    return "".join(
        form.format(
            comm=comm,
            tid=tid,
            cpu=cpu,
            flags="d.h1." if "_e" in event.partition(":")[0] else "...1.",
            usec=turn * 100000 + usec,
            seconds=30 + turn / 10 + usec / 1e6,
            event=event,
        )
        + "\n"
        for turn in range(times)
        for comm, tid, cpu, usec, event in sorted(events, key=lambda event: event[3])
    )


@pytest.fixture
def ask(ipictl):
    def ask(content, question="top"):
        (ipictl.folder / "trace").write_text(content)
        return ipictl.json(f"{question} --from trace")

    return ask


def notes(answer):
    return " ".join(answer["coverage"]["notes"])


def test_the_receiving_side_alone(ask, ipictl):
    answer = ask(text(INTERRUPT + FUNCTION), "top --cpu 6")
    assert pick(answer["rows"], *KEYS) == [(6, 4, 4, 28000, "ipi_mb", None, "membarrier")]
    assert answer["coverage"]["complete"]
    assert "To see who sent them" in notes(answer)
    assert ipictl.run("check --from trace --cpu 6 --max-ipis 0").status == 2
    (hit,) = ipictl.rows("events --from trace --limit 1")
    assert (hit["sender_cpu"], hit["delay_ns"], hit["victim"]) == (None, None, "pricer")

    for question in ("top", "top --cpu 6 --comm gc", "events --cpu 6 --tid 811"):
        assert not ipictl.json(f"{question} --from trace")["coverage"]["complete"], question


@pytest.mark.parametrize(
    ("events", "row"),
    [
        (INTERRUPT, (4, 4, 28000, None)),
        (INTERRUPT[:1], (4, 4, None, None)),
        (FUNCTION, (4, None, 16000, "ipi_mb")),
        (SENDS[:1] + INTERRUPT, (4, 4, 28000, "ipi_mb")),
        (SENDS[1:] + INTERRUPT + FUNCTION, (4, 4, 28000, None)),
    ],
    ids=["interrupts", "entries", "functions", "no-send", "no-queue"],
)
def test_each_call_counts_once_whichever_events_tell_of_it(ask, events, row):
    assert pick(ask(text(events))["rows"], "hits", "ipis", "stolen_ns", "function") == [row]


def test_the_tracers_noise_alone(ask):
    def noise(usec, event, ns):
        return ("osnoise/6", 70, 6, usec, f"{event} start 30.000000000 duration {ns} ns")

    events = [
        noise(10, "irq_noise: call_function:252", 6000),
        noise(20, "irq_noise: reschedule:253", 700),
        noise(30, "irq_noise: local_timer:236", 2500),
        noise(40, "irq_noise: nvme0q3:77", 1500),
        noise(50, "softirq_noise:    TIMER:1", 900),
        noise(60, "nmi_noise:", 300),
        noise(900, "thread_noise:    rsync:4711", 800000),
        noise(950, "thread_noise: swapper/6:0", 9000),
    ]
    rows = ask(text(events, times=1), "top --all --by kind,irq,comm --sort stolen")["rows"]
    assert pick(rows, "kind", "stolen_ns") == sorted(
        [("call", 6000), ("resched", 700), ("timer", 2500), ("irq", 1500), ("softirq", 900),
         ("nmi", 300), ("preempt", 800000)]
    )  # fmt: skip
    assert (rows[0]["comm"], [row["irq"] for row in rows if row["irq"]]) == ("rsync", [77])


@pytest.mark.parametrize("also", [[], SENDS], ids=["alone", "after-its-send"])
def test_arm64s_own_send_event(ask, also):
    reason = "(Function call interrupts)"
    events = [
        ("gc", 811, 1, 3, f"ipi_raise: target_mask=00000000,00000040 {reason}"),
        ("pricer", 900, 6, 10, f"ipi_entry: {reason}"),
        ("pricer", 900, 6, 17, f"ipi_exit: {reason}"),
    ]
    rows = ask(text(also + events))["rows"]
    assert pick(rows, "cpu", "hits", "ipis", "stolen_ns", "comm") == [(6, 4, 4, 28000, "gc")]


def work(comm, tid, cpu, usec, step, item, function):
    fields = {
        "queue_work": f"={item:016x} function={function} workqueue=events req_cpu=6 cpu=6",
    }.get(step, f" {item:016x}: function {function}")
    return (comm, tid, cpu, usec, f"workqueue_{step}: work struct{fields}")


def test_work_items_alone(ask):
    events = [
        work("pager", 77, 1, 0, "queue_work", 5, "vmstat_update"),
        work("kworker/6:0", 60, 6, 9, "execute_start", 5, "vmstat_update"),
        work("kworker/6:0", 60, 6, 21, "execute_end", 5, "vmstat_update"),
    ]
    answer = ask(text(events, USUAL.replace("{flags}", "....."), times=1))
    assert pick(answer["rows"], "cpu", "hits", "stolen_ns", "comm") == [(6, 1, 12000, "pager")]
    assert not answer["coverage"]["complete"]
    assert "any time that it slept" in notes(answer)


def test_work_in_a_softirq_leaves_the_blame_of_the_item_around_it(ask):
    call = ("kworker/1:2", 61, 1, 0, SENDS[0][4])
    events = [
        work("tuner", 78, 1, 0, "queue_work", 5, "jump_label_update_timeout"),
        work("kworker/1:2", 61, 1, 1, "execute_start", 5, "jump_label_update_timeout"),
        work("kworker/1:2", 61, 1, 2, "execute_start", 6, "hub_bh"),
        work("kworker/1:2", 61, 1, 3, "execute_end", 6, "hub_bh"),
        (*call[:3], 4, call[4]),
    ]
    lines = text(events, USUAL.replace("{flags}", "....."), times=1).splitlines(keepends=True)
    content = "".join(x.replace(".....", "..s..") if "hub_bh" in x else x for x in lines)
    rows = ask(content, "top --kind call --by comm,via")["rows"]
    assert pick(rows, "comm", "via") == [("tuner", "jump_label_update_timeout")]


@pytest.mark.parametrize(
    ("form", "unknown"),
    [
        ("{comm:>8}-{tid:<7} {cpu:3}{flags} {usec:4}us+: {event}", ()),
        ("{comm:>16}-{tid:<5} [{cpu:03}] {seconds:.6f}: (+12)    {event}", ()),
        ("12:" + USUAL, ()),
        ("{comm:>16}-{tid:<7} [{cpu:03}] {flags} 8{usec:09}: {event}", ("stolen_ns",)),
        ("[{cpu:03}] {seconds:.6f}: {event}", ("comm",)),
        ("{seconds:12.6f} |   {cpu})               |  /* {event} */", ("comm",)),
        (" {cpu})               |  /* {event} */", ("comm", "stolen_ns")),
        ("[{seconds:12.6f}] {event}", ("comm", "stolen_ns")),
        ("Dec 26 10:00:01 db7 kernel: [{seconds:12.6f}][ T{tid}] {event}", ("comm", "stolen_ns")),
        ("{event}", ("comm", "stolen_ns")),
    ],
    ids=[
        "latency",
        "diff",
        "grep",
        "tsc",
        "no-task",
        "timed-graph",
        "graph",
        "dmesg",
        "log",
        "bare",
    ],
)
def test_other_forms(ask, form, unknown):
    answer = ask(text(WHOLE, form))
    expected = tuple(None if key in unknown else x for key, x in zip(KEYS, CLEAN[0], strict=True))
    assert (pick(answer["rows"], *KEYS), answer["coverage"]["complete"]) == ([expected], True)
    assert answer["rows"][0]["tid"] == (None if "comm" in unknown else 811)


def test_lines_of_another_tracer_are_no_loss(ask):
    others = [
        ("pricer", 900, 6, 50, "#81    context    irq timer_latency       950 ns"),
        ("pricer", 900, 6, 60, "schedule <-do_nanosleep"),
    ]
    header = "# entries-in-buffer/entries-written: 32/32   #P:8\n"
    answer = ask(header + text(WHOLE + others))
    assert (pick(answer["rows"], *KEYS), answer["coverage"]["complete"]) == (CLEAN, True)


def test_a_callback_that_is_cut_counts_only_if_it_can_be_no_other(ask):
    whole = text(SENDS[1:])
    assert total(ask(whole.replace("_single_interrupt+0x0/0x20", ""))["rows"], "ipis") == 4
    answer = ask(whole + text(SENDS[1:], times=5).splitlines()[-1].replace(HANDLER, "nohz_full_k"))
    assert (total(answer["rows"]), answer["coverage"]["lost_events"]) == (4, 1)


@pytest.mark.parametrize("target", ["cpumask=524320", "cpumask=6,9", "cpu=9"])
def test_a_target_that_cannot_be_is_not_believed(ask, target):
    name = "ipi_send_" + target.partition("=")[0]
    send = ("gc", 811, 1, 2, f"{name}: {target} callsite=f+0x1 callback=do_sync_core+0x0")
    answer = ask("cpus=8\n" + text([SENDS[0], send], times=1))
    assert pick(answer["rows"], "cpu", "hits") == [(6, 1)]
    assert answer["coverage"]["lost_events"] == 1
    assert "line 3" in notes(answer)


def test_a_paste_may_be_of_a_larger_machine(ask, ipictl):
    (ipictl.folder / "conf").write_text("[Daemon]\nIsolated=4-15\n")
    for question in ("top --cpu 4-15", "top --isolated --config conf"):
        answer = ask(text(WHOLE), question)
        assert (pick(answer["rows"], *KEYS), answer["coverage"]["complete"]) == (CLEAN, True)
    assert "there is no CPU 9" in ipictl.run("top --from trace --cpu 9").stderr


def test_a_window_is_as_narrow_as_asked(ask):
    assert len(ask(text(WHOLE), "events --since @30.05 --until @30.15")["rows"]) == 1


@pytest.mark.parametrize(
    ("callsite", "frames", "cause"),
    [
        ("ttwu_queue_wakelist", "", "remote-wakeup"),
        ("rdmsr_safe_on_cpu", "", "msr-read"),
        (
            "task_work_add",
            "kick_process task_work_add task_tick_numa sched_tick_remote",
            "remote-tick",
        ),
    ],
)
def test_causes_that_only_the_callsite_or_the_stack_shows(ask, callsite, frames, cause):
    callback = "0x0" if frames else HANDLER
    events = [
        ("gc", 811, 1, 0, f"ipi_send_cpu: cpu=6 callsite={callsite}+0x5/0x9 callback={callback}")
    ]
    if frames:
        events.append(("gc", 811, 1, 1, "\n => ".join(["<stack trace>", *frames.split()])))
    assert pick(ask(text(events, times=1))["rows"], "cause") == [(cause,)]


LATENCY = "{comm:>8}-{tid:<7} {cpu:3}{flags} {usec:4}us : {event}"


@pytest.mark.parametrize(("written", "complete"), [(24, True), (30, False)])
def test_the_header_of_latency_format_tells_of_loss_and_of_the_cpus(ask, written, complete):
    header = f"# latency: 0 us, #24/{written}, CPU#0 | (M:desktop VP:0, KP:0, SP:0 HP:0 #P:12)\n"
    coverage = ask(header + text(WHOLE, LATENCY))["coverage"]
    assert (coverage["complete"], coverage["cpus"]) == (complete, "0-11")


@pytest.mark.parametrize(
    "mark", ["##### CPU 6 buffer started ####", "[...]", "...", "<snip>", "--"]
)
def test_a_mark_of_missing_lines_makes_the_answer_incomplete(ask, mark):
    lines = text(WHOLE).splitlines(keepends=True)
    answer = ask("".join([*lines[:12], f"{mark}\n", *lines[12:]]))
    assert (total(answer["rows"], "ipis"), answer["coverage"]["complete"]) == (4, False)


def test_an_ellipsis_at_either_end_hides_nothing(ask):
    assert ask(f"[...]\n{text(WHOLE)}...\n--\nSent from my phone\n")["coverage"]["complete"]


def test_an_event_on_the_line_of_another_is_counted_as_lost(ask):
    answer = ask(text(SENDS[1:]).replace("\n", " ", 2))
    assert (total(answer["rows"], "ipis"), answer["coverage"]["lost_events"]) == (2, 2)


def test_sends_to_masks_alone_are_not_all_ipis(ask):
    send = (
        "gc",
        811,
        1,
        2,
        f"ipi_send_cpumask: cpumask=00000000,00000060 {CALLSITE} callback={HANDLER}",
    )
    coverage = ask(text([send]))["coverage"]
    assert not coverage["complete"]
    assert any("no ipi:ipi_send_cpu event" in note for note in coverage["notes"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param(
            text(WHOLE, times=1) + text(WHOLE, "> " + USUAL, times=1), "runs backwards", id="reply"
        ),
        pytest.param(
            text(WHOLE, USUAL.replace("{seconds:12.6f}", "{seconds:12.0f}")),
            "too coarse",
            id="uptime",
        ),
        pytest.param(
            text(
                [
                    (
                        "gc",
                        811,
                        1,
                        0,
                        "ipi_send_cpu: cpu=0x6 (6) callsite=0xff (255) callback=0x0 (0)",
                    )
                ]
            ),
            "option fields",
            id="fields",
        ),
        pytest.param("# tracer: nop\n811 1 30000000000 type: 288\n", "option raw or hex", id="raw"),
    ],
)
def test_what_cannot_be_counted_rightly_is_refused_with_its_reason(ipictl, content, words):
    (ipictl.folder / "trace").write_text(content)
    assert_one_line_error(ipictl.run("top --from trace"), words)


@pytest.mark.parametrize(
    ("form", "name", "meant"),
    [(LATENCY, "gc-workers", "gc-worke"), (USUAL, "gc-worke-811", "gc-worke")],
    ids=["cut", "with-its-id"],
)
def test_a_gate_does_not_pass_on_a_name_that_the_capture_has_in_another_form(
    ipictl, form, name, meant
):
    (ipictl.folder / "trace").write_text(text([("gc-worke", *send[1:]) for send in SENDS], form))
    result = ipictl.run(f"check --from trace --comm {name} --max-hits 0")
    assert result.status != 0
    assert f"did you mean {meant}?" in result.stdout
