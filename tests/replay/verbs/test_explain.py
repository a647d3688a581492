# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl explain, on a capture in which every time is known."""

import csv
import io
import json
import re

import pytest

from support.noisy_cpu import OWN_NS, noisy_trace, record
from support.service import assert_one_line_error

# 2026-12-26 07:49:56 UTC, on a capture whose clock is the wall clock.
WALL_NS = 1798271396 * 10**9
BOOT_NS = 100 * 10**9
TURN_NS = 6_005_000
# The stall that every form below stands for: 40 us around the first tick.
STALL = (WALL_NS + 990_000, 40_000, 2)


def trace_from(start_ns):
    trace = noisy_trace(start_ns)
    trace.run(10**9)
    trace.tick(1000)
    return trace


@pytest.fixture
def capture(ipictl):
    (ipictl.folder / "trace.txt").write_text(trace_from(BOOT_NS).text())
    return "explain --from trace.txt"


@pytest.fixture
def wall(ipictl):
    record(ipictl, trace_from(WALL_NS))
    return "explain --db db"


def stalls(rows):
    return [(row["time_ns"], row["took_ns"], row["cpu"]) for row in rows]


def from_file(ipictl, command, text):
    (ipictl.folder / "spikes").write_bytes(text if isinstance(text, bytes) else text.encode())
    return ipictl.run(f"{command} --spikes spikes --json")


def test_the_shares_add_up_to_the_stall(ipictl, capture):
    assert ipictl.text(f"{capture} --cpu 2 --at 100.006000 --took 1ms").splitlines()[:6] == [
        "1 ms on CPU 2, in trader",
        "    +5 us  900 us  90%  preempt                 stray-task       backup (tid 200)",
        "  +405 us   20 us   2%  NET_RX                  softirq-network  [softirq]",
        "  +425 us    8 us   1%  eth0-TxRx-3             device-irq       IRQ 61",
        "  +428 us  500 ns  <1%  perf_event_nmi_handler  nmi-perf         [nmi]",
        "            71 us   7%  not explained: interrupt entry and exit, cache misses, firmware, "
        "or the task's own work",
    ]


def test_json_and_csv_have_the_same_row(ipictl, capture):
    command = f"{capture} --cpu 2 --at 100.006000 --took 1ms"
    (row,) = ipictl.rows(command)
    assert {hit["kind"]: hit["share_ns"] for hit in row["interruptions"]} == OWN_NS
    assert (row["time_usec"], row["explained_ns"]) == (100_006_000, sum(OWN_NS.values()))
    assert row["complete"]
    (line,) = csv.DictReader(io.StringIO(ipictl.text(f"{command} --csv")))
    assert (line["took_ns"], line["cause"], line["state"]) == (
        "1000000",
        "stray-task",
        "interrupted",
    )
    assert json.loads(line["interruptions"]) == row["interruptions"]


def test_quiet_is_told_from_not_watched(ipictl, capture):
    quiet = ipictl.text(f"{capture} --cpu 2 --at 100.500000 --took 40us")
    assert "40 us 100%  not explained" in quiet
    assert "Quiet: nothing interrupted it" in quiet
    unwatched = ipictl.text(f"{capture} --cpu 2 --at 50.500000 --took 40us")
    assert "Incomplete (not watched)" in unwatched
    assert "Quiet" not in unwatched


def test_a_cpu_with_no_event_in_a_capture_is_not_called_quiet(ipictl, capture):
    text = ipictl.text(f"{capture} --cpu 1 --at 100.500000 --took 40us")
    assert "no event from this CPU" in text
    assert "Quiet" not in text


def test_without_a_length_only_the_moment_is_called_quiet(ipictl, capture):
    """The turn of `backup` begins 105 us later."""
    text = ipictl.text(f"{capture} --cpu 2 --at 100.005900")
    assert "Quiet: nothing interrupted that moment" in text
    assert "--took" in text


def test_a_coarse_time_is_said_to_be_so(ipictl, capture):
    command = f"{capture} --cpu 2 --at 100.003"
    assert "--within 1ms takes in all of it" in ipictl.text(command)
    assert "--within 1ms" in " ".join(ipictl.json(command)["coverage"]["notes"])
    assert "--within" not in ipictl.text(f"{command} --within 1ms")


def test_a_file_ends_with_a_summary_by_cause(ipictl, capture):
    lines = "100.000990 40us\n100.001990 40us\n100.006000 1ms\n100.500000 10us\n50.000001 10us\n"
    answer = json.loads(from_file(ipictl, f"{capture} --cpu 2", lines).stdout)
    causes = {
        row["cause"]: (row["stalls"], row["hits"], row["stolen_ns"]) for row in answer["causes"]
    }
    assert causes["stray-task"] == (1, 1, OWN_NS["preempt"])
    assert causes["tick-runnable"] == (2, 2, 2000)
    assert causes["device-irq"] == (0, 1, OWN_NS["irq"])
    text = ipictl.text(f"{capture} --cpu 2 --spikes spikes")
    assert re.search(r"STALLS .*\n +1 +1 +900 us +900 us +stray-task +backup", text)
    assert "5 stalls: 3 interrupted, 1 quiet, 1 not watched. Of their 1.1 ms, 931 us (85%)" in text


def test_more_stalls_than_one_call_takes(ipictl, capture):
    times = [BOOT_NS + 10**8 + i * 1000 for i in range(2500)]
    text = "".join(f"{ns}ns 1us 2\n" for ns in times).encode()
    result = ipictl.finish(ipictl.start(f"{capture} --spikes - --json", stdin=-1), text)
    assert [row["time_ns"] for row in json.loads(result.stdout)["rows"]] == times


def test_times_as_they_are_written(ipictl, wall):
    forms = [
        "@1798271396.00099",
        "1798271396,000990",
        "1798271396000990",
        "1798271396000990000",
        "1798271396000.99ms",
        "07:49:56.000990",
        "07:49:56,000990000",
        "2026-12-26 07:49:56.000990",
        "2026-12-26T07:49:56.000990Z",
        "2026-12-26T08:49:56,000990+01:00",
        "2026/12/26 07:49:56.000990",
        "Sat 2026-12-26 07:49:56.000990 UTC",
        "Dec 26 07:49:56.000990",
    ]
    for form in forms:
        assert stalls(ipictl.rows(f"{wall} --cpu 2 --at '{form}' --took 40µs")) == [STALL], form
    lines = "".join(f"{form} 40us 2\n" for form in forms)
    assert stalls(json.loads(from_file(ipictl, wall, lines).stdout)["rows"]) == [STALL] * len(forms)
    assert ipictl.rows(f"{wall} --cpu 2 --at 07:49:56.000990123")[0]["time_ns"] == STALL[0] + 123


def test_a_time_of_day_that_is_yet_to_come_is_yesterdays(ipictl, wall):
    (row,) = ipictl.rows(f"{wall} --cpu 2 --at 23:59:59.000001")
    assert row["time_usec"] == 1798243199_000001


PLAIN = "@1798271396.000990 40us 2\n"
FILES = [
    PLAIN.rstrip(),
    "\ufeff# stalls\r\n\r\n" + PLAIN.replace("\n", "\r\n"),
    PLAIN.encode("utf-16"),
    PLAIN.replace("us", "µs").encode("cp1252"),
    PLAIN.replace(" ", "\u00a0"),
    "Stalls of run 7\n\n" + PLAIN,
    "1798271396000990,40us,2\n",
    '"2026-12-26 07:49:56.000990";"40 us";"2"\n',
    "[2026-12-26 07:49:56,000990] WARN order 17: stall of 40 us on CPU 2 (limit 10 us)\n",
    "2026-12-26T07:49:56.000990Z level=warn max_latency=9ms latency_ns=40000 cpu=2\n",
    "Dec 26 07:49:56.000990 host trader[77]: budget 5us, took 0,04ms, core#2.\n",
    "time,duration,cpu\n1798271396.00099,40us,2\n",
    "Stalls, by time\nsep=;\nCPU;Zeit (time);Latency (µs)\n2;1798271396,00099;40,0\n;;\n",
    'note,Date,Time,latencyNs,Core\n"a, ""b""",2026-12-26,07:49:56.000990,40000,2\n',
    "stall_id\tstall_start_ns\tstall_us\tcpu_load\tcpu\n7\t1798271396000990000\t40\t99\t2\n",
    "time,took_s,cpu\n# rerun, by hand\n1798271396.00099,4e-05,2.0\n",
    "\x1b[2m2026-12-26T07:49:56.000990Z\x1b[0m \x1b[1;33mWARN\x1b[0m took=40us cpu=2\n",
    "2026-12-26 07:49:56.000990 WARN took 4e-05 s on cpu 2\n",
    "start,end,cpu\n1798271396.00099,1798271396.00103,2\n",
    "end_time_us,took_us,cpu\n1798271396001030,40,2\n",
]


def test_files_as_they_are_saved(ipictl, wall):
    for text in FILES:
        result = from_file(ipictl, wall, text)
        assert result.status == 0, (text, result.stderr)
        assert stalls(json.loads(result.stdout)["rows"]) == [STALL], text


def test_its_own_csv_can_be_read_back(ipictl, wall):
    text = ipictl.text(f"{wall} --cpu 2 --at 07:49:56.000990 --took 40us --csv")
    assert stalls(json.loads(from_file(ipictl, wall, text).stdout)["rows"]) == [STALL]


def test_cyclictest_names_threads_and_logs_the_end(ipictl, capture):
    text = (
        "# /dev/cpu_dma_latency set to 0us\n"
        "T: 0 (  311) P:99 I:1000 C:   1000 Min:      3 Act:    4 Avg:    4 Max:      40\n\n"
        "T: 1 Spike:      40: TS:    100001030\nT: 0 Spike:      25: TS:    100500025\nspikes = 2\n"
    )
    rows = json.loads(from_file(ipictl, f"{capture} --cpu 0,2", text).stdout)["rows"]
    assert stalls(rows) == [(100_000_990_000, 40_000, 2), (100_500_000_000, 25_000, 0)]
    assert_one_line_error(from_file(ipictl, capture, text), "line 4", "--cpu", status=2)


def test_a_wrong_file_is_refused_with_its_line(ipictl, wall):
    for text, *words in [
        ("", "no stall"),
        ("just words\n", "no stall"),
        (f"{PLAIN}oops\n", "line 2", "does not start with a time"),
        (f"WARN 07:49:56.000990 40us\n{PLAIN}", "line 1", "does not start with a time"),
        ("01/02/2026 07:49:56.1 40us 2\n", "line 1", "ambiguous"),
        ("@1798271396.1 40 2\n", "line 1", "'40'", "unit"),
        ("@1798271396.1 -40us 2\n", "line 1", "-40us"),
        ("@1798271396.1 latency=40 cpu=2\n", "line 1", "unit"),
        ("@1798271396.1 1,500us 2\n", "line 1", "ambiguous"),
        ("5021.300417 40us 2\n", "line 1", "--clock monotonic"),
        ("time,latency,cpu\n1798271396.1,40,2\n", "line 2", "latency_us"),
        ("time,latency_us,cpu\n1798271396.1,40,5,2\n", "line 2", "more fields"),
        ("date,cpu\n2026-12-26,2\n", "line 2", "no time of day"),
        ("time,cpu\n1.79827E+15,2\n", "line 2", "1.79827E+15"),
        ("time,cpu\n#REF!,2\n1798271396.1,2\n", "line 2", "'#REF!' is not a time"),
        ("time,cpu\nn/a,2\n", "line 2", "'n/a' is not a time"),
        ("time,took_us,cpu\n1798271396.1,1.000.25,2\n", "line 2", "thousands"),
        (PLAIN * 10001, "line 10001", "10000"),
        (b"\n" * (17 << 20), "16 MiB"),
    ]:
        assert_one_line_error(from_file(ipictl, wall, text), "spikes", *words, status=2)


def test_wrong_usage(ipictl, capture):
    for options, *words in [
        ("--cpu 2", "--at", "--spikes"),
        ("--cpu 2 --at 1.0 --spikes x", "--at", "--spikes"),
        ("--at 100.001000", "--cpu"),
        ("--cpu 2 --at 100.001000 --took 40", "--took", "unit"),
        ("--cpu 2 --at 100.001000 --clock monotnic", "did you mean monotonic"),
        ("--cpu 2 --at 03:10:07.1", "--at", "counts from the boot"),
    ]:
        assert_one_line_error(ipictl.run(f"{capture} {options}"), *words, status=2)
    assert_one_line_error(ipictl.run(f"{capture} --cpu 2 --spikes nowhere"), "nowhere")
