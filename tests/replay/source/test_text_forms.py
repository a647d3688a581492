# SPDX-License-Identifier: GPL-2.0-or-later
"""Real text from trace-cmd, the kernel and perf gives the counts of the load that was recorded."""

import codecs
import gzip
import re
import subprocess

import pytest

from vm import paths

pytestmark = pytest.mark.slow

CAPTURES = paths.TOP / "tests/replay/captures"
TEXT_LOAD = {
    (2, "barrier", "ipi_mb"): 20,
    (3, "msr-reader", "__rdmsr_safe_on_cpu"): 10,
    (3, "a-1 [002] b", "__rdmsr_safe_on_cpu"): 5,
    **{(cpu, "key-flipper", "do_sync_core"): 6 for cpu in (1, 2, 3)},
}


def recorded(name):
    return gzip.decompress((CAPTURES / f"{name}.txt.gz").read_bytes())


def reported(name, *options):
    command = ["trace-cmd", "report", *options, CAPTURES / f"{name}.dat"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def ask(ipictl, text, question):
    (ipictl.folder / "trace").write_bytes(text)
    return ipictl.json(f"{question} --from trace")


def table(answer, by, *values):
    return {
        tuple(row[key] for key in by.split(",")): [row[key] for key in values]
        for row in answer["rows"]
    }


def assert_text_load(ipictl, text):
    by = "cpu,comm,function"
    answer = ask(ipictl, text, f"top --by {by}")
    counts = table(answer, by, "hits")
    assert {key: counts.get(key) for key in TEXT_LOAD} == {k: [n] for k, n in TEXT_LOAD.items()}
    assert all(function for _, _, function in counts)
    return answer


def notes(answer):
    return " ".join(answer["coverage"]["notes"])


@pytest.mark.parametrize("options", ["", "-l", "-t -N"])
@pytest.mark.parametrize("name", ["full", "instance-v6", "sends-only"])
def test_a_report_counts_as_its_trace_dat(ipictl, name, options):
    by = "cpu,kind,function,callsite"
    answer = ask(ipictl, reported(name, *options.split()), f"top --by {by}")
    expected = ipictl.json(f"top --by {by} --from captures/{name}.dat")
    assert table(answer, by, "hits", "ipis") == table(expected, by, "hits", "ipis")
    assert answer["coverage"]["complete"]


def test_a_report_with_flags_and_nanoseconds_has_the_same_blame_and_cost(ipictl):
    by = "cpu,function,context,comm,via,cause,victim"
    answer = ask(ipictl, reported("full", "-l", "-t"), f"top --by {by}")
    expected = ipictl.json(f"top --by {by} --from captures/full.dat")
    assert table(answer, by, "hits", "stolen_ns") == table(expected, by, "hits", "stolen_ns")
    assert "bystander" not in notes(answer)


def test_a_stack_tells_the_context_that_no_flag_does(ipictl):
    by = "cpu,function,context,comm,cause"
    question = f"top --by {by} --kind call,work"
    expected = ipictl.json(f"{question} --from captures/full.dat")
    answer = ask(ipictl, reported("full"), question)
    assert table(answer, by, "hits") == table(expected, by, "hits")


def test_names_that_the_narrow_column_cut_are_owned_up_to(ipictl):
    answer = ask(ipictl, reported("instance-v6", "-l"), "top --function __rdmsr_safe_on_cpu")
    assert table(answer, "comm", "hits") == {("msr-read",): [10]}
    assert "8 bytes" in notes(answer)


@pytest.mark.parametrize("name", ["kernel", "kernel-pipe", "perf", "perf-chains"])
def test_the_load_is_counted(ipictl, name):
    assert_text_load(ipictl, recorded(name))
    causes = ipictl.rows("why --from trace --function ipi_mb")
    assert [(row["cause"], row["hits"]) for row in causes] == [("membarrier", 20)]
    assert ipictl.json("hist --from trace --of time --function ipi_mb")["count"] == 20


@pytest.mark.parametrize("name", ["kernel", "kernel-pipe", "perf"])
def test_calls_have_their_victim_and_cost(ipictl, name):
    answer = ask(ipictl, recorded(name), "hist --function ipi_mb")
    assert (answer["count"], answer["unmeasured"]) == (20, 0)
    assert table(ipictl.json("top --from trace --by victim --function ipi_mb"), "victim") == {
        ("victim",): []
    }


@pytest.mark.parametrize("name", ["kernel", "kernel-pipe", "perf-chains"])
def test_a_timer_does_not_blame_the_task_under_it(ipictl, name):
    rows = ask(ipictl, recorded(name), "events --cpu 2 --function sched_ttwu_pending")["rows"]
    from_timer = [row for row in rows if "hrtimer_interrupt" in row["stack"]]
    assert [(row["context"], row["comm"]) for row in from_timer] == [("hardirq", "[hardirq]")] * 4


def test_without_flags_or_stacks_the_context_is_unknown(ipictl):
    answer = ask(ipictl, recorded("perf"), "top --by context")
    assert [row["context"] for row in answer["rows"]] == [None]
    assert "bystander" in notes(answer)


def test_the_tgid_column_gives_the_process(ipictl, pids):
    (row,) = ask(ipictl, recorded("kernel-pipe"), "top --function ipi_mb")["rows"]
    assert row["pid"] == pids["kernel", "barrier"]


def test_no_ipi_is_guessed_from_a_mask_that_perf_cannot_print(ipictl):
    text = recorded("perf")
    answer = ask(ipictl, text, "top --by cpu --cpu 2 --comm key-flipper --function do_sync_core")
    assert table(answer, "cpu", "hits", "ipis") == {(2,): [6, 6]}
    sends = b"".join(line for line in text.splitlines(True) if b"_entry:" not in line)
    without_arrivals = ask(ipictl, sends, "top --by cpu --cpu 2 --function do_sync_core")
    assert table(without_arrivals, "cpu", "hits", "ipis") == {(2,): [6, 0]}
    assert answer["coverage"]["lost_events"] == text.count(b"FAILED TO PARSE")
    assert "FAILED TO PARSE" in notes(answer)


def test_the_header_tells_of_overwritten_events(ipictl):
    text = recorded("kernel-lost")
    kept, written = map(int, re.search(rb"entries-written: (\d+)/(\d+)", text).groups())
    coverage = ask(ipictl, text, "top --cpu 2")["coverage"]
    assert (coverage["complete"], coverage["lost_events"]) == (False, written - kept)


def test_lines_tell_of_lost_events(ipictl):
    text = recorded("kernel-lost-pipe")
    lost = sum(map(int, re.findall(rb"\[LOST (\d+) EVENTS", text)))
    coverage = ask(ipictl, text, "top --cpu 2")["coverage"]
    assert (coverage["complete"], coverage["lost_events"]) == (False, lost)
    assert not ask(ipictl, reported("lost"), "top")["coverage"]["complete"]


def quoted(text, mark):
    return b"".join(mark + line for line in text.splitlines(keepends=True))


PASTED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "cr": lambda text: text.replace(b"\n", b"\r"),
    "bom": lambda text: codecs.BOM_UTF8 + text,
    "utf-16le": lambda text: text.replace(b"\n", b"\r\n").decode().encode("utf-16"),
    "utf-16be": lambda text: codecs.BOM_UTF16_BE + text.decode().encode("utf-16be"),
    "title": lambda text: b"Re: ipi_send_cpu on CPU:2\n$ record -e ipi:ipi_send_cpu\n\n" + text,
    "quoted": lambda text: quoted(text, b"> "),
    "quoted-twice": lambda text: quoted(text, b"  > >> "),
    "blank-lines": lambda text: text.replace(b"\n", b"\n\n"),
    "no-final-newline": lambda text: text.rstrip(),
    "no-break": lambda text: text.replace(b" ", "\N{NO-BREAK SPACE}".encode()),
    "squeezed": lambda text: re.sub(rb" +", b" ", text),
    "long-line": lambda text: b"x" * 200_000 + b"\n" + text,
}


@pytest.mark.parametrize("change", PASTED)
def test_pasted_text_gives_the_same_answer(ipictl, change):
    text = recorded("kernel")
    assert assert_text_load(ipictl, PASTED[change](text)) == assert_text_load(ipictl, text)


def test_text_on_a_pipe(ipictl):
    process = ipictl.start("top --from - --csv --by comm --function ipi_mb", stdin=subprocess.PIPE)
    assert "barrier,20,20," in ipictl.finish(process, recorded("kernel")).stdout


def test_lines_cut_out_below_the_kernels_header_count_as_lost(ipictl):
    lines = gzip.decompress((ipictl.folder / "captures/kernel.txt.gz").read_bytes()).splitlines()
    kept = [line for line in lines if b"func=ipi_mb" not in line]
    (ipictl.folder / "snipped.txt").write_bytes(b"\n".join([*kept, b"[... snip ...]", b""]))
    coverage = ipictl.json("top --from snipped.txt")["coverage"]
    assert (coverage["complete"], coverage["lost_events"]) == (False, len(lines) - len(kept))
