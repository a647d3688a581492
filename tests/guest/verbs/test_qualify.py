# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl qualify, with and without the service."""

import json
import re

import pytest

from support.service import assert_one_line_error

SETTLE_SECONDS = 3
PARTS = ("explained_ns", "unexplained_ns", "unknown_ns")


def with_intruder(guest, cpu, command, turn=0.5):
    """A real-time task takes the CPU once while the command spins there."""
    return guest.run(
        f"""
        {command} &
        until pgrep -x ipictl-spin >/dev/null; do kill -0 $!; sleep 0.1; done
        sleep {SETTLE_SECONDS + 0.3}
        hog=$(ipid-workload spin --cpu {cpu} --fifo --victim '<b>intruder')
        sleep {turn}; kill -KILL $hog
        wait $!
        """,
        check=False,
        timeout=180,
    )


def assert_names_intruder(result, cpu):
    answer = json.loads(result.stdout)
    assert (result.status, answer["verdict"]) == (2, "over"), result.stderr
    worst = answer["worst"][0]
    assert (worst["cpu"], worst["cause"], worst["culprit"]) == (cpu, "stray-task", "<b>intruder")
    assert answer["max_ns"] == worst["took_ns"] >= 0.5e9
    assert worst["explained_ns"] >= 0.9 * worst["took_ns"]
    assert "<b>intruder (stray-task)" in answer["summary"]
    assert sum(row["count"] for row in answer["histogram"]) == answer["gaps"]
    for row in answer, *answer["rows"]:
        assert sum(row[part] for part in PARTS) == row["gaps_ns"]
    return answer


def test_an_intruder_is_named_in_the_verdict_and_the_report(ipid, guest, scratch, cpu):
    command = f"ipictl qualify --cpu {cpu} --duration 2s --threshold 5ms --max-single 400ms"
    result = with_intruder(guest, cpu, f"{command} --json --output {scratch}/r.html")
    answer = assert_names_intruder(result, cpu)
    kernel, boot_line = guest.run("uname -r; cat /proc/cmdline").stdout.splitlines()
    assert answer["host_facts"]["kernel"].startswith(kernel)
    assert answer["host_facts"]["cmdline"] == boot_line.strip()
    assert ipid.ask("status")["host_facts"]["cmdline"] == boot_line.strip()
    assert "isolation" in [row["check"] for row in answer["doctor"]["rows"]]
    page = guest.run(f"cat {scratch}/r.html").stdout
    for part in "<strong>Failed", kernel, "isolcpus=", "<table id=worst>", "&#60;b&#62;intruder":
        assert part in page
    assert "<b>intruder" not in page


@pytest.mark.long
def test_without_the_service_root_gets_a_private_daemon(stopped_ipid, kernel, guest, cpu):
    command = f"ipictl qualify --cpu {cpu} --duration 3s --threshold 2ms --max-single 400ms --json"
    answer = assert_names_intruder(with_intruder(guest, cpu, command), cpu)
    assert answer["coverage"]["complete"]
    assert answer["unknown_ns"] == 0
    assert kernel.tracing() == []
    refused = guest.run(f"setpriv --reuid nobody {command}", check=False)
    assert_one_line_error(refused, "not running", "root", status=3)


@pytest.mark.long
def test_a_private_daemon_keeps_every_tick(stopped_ipid, guest):
    """CPU 1 is not isolated, so it ticks."""
    answer = stopped_ipid.ask("qualify --cpu 1 --duration 4s --threshold 500us")
    assert answer["states"]["not-kept"] == 0
    assert "tick-not-nohz" in [row["cause"] for row in answer["causes"]]


@pytest.mark.long
def test_gaps_that_the_kernel_did_not_cause_are_not_explained(ipid, guest, scratch, cpu):
    """To the guest, a pause of the whole machine is what an SMI is to a host."""
    guest.run(f"""
        ipictl qualify --cpu {cpu} --duration 4s --threshold 1ms --json >{scratch}/out 2>/dev/null &
        until pgrep -x ipictl-spin; do sleep 0.1; done; sleep {SETTLE_SECONDS + 0.5}
    """)
    guest.freeze(1)
    output = guest.run(f"while pgrep -x ipictl >/dev/null; do sleep 0.2; done; cat {scratch}/out")
    answer = json.loads(output.stdout)
    print(answer["summary"], answer["states"])
    assert (answer["verdict"], answer["coverage"]["complete"]) == ("ok", True)
    worst = answer["worst"][0]
    assert (worst["complete"], worst["culprit"]) == (True, None)
    assert answer["unexplained_ns"] >= worst["took_ns"] - worst["explained_ns"] >= 0.9e9
    assert answer["unknown_ns"] == 0


@pytest.mark.long
def test_a_cpu_in_use_is_warned_of_and_the_run_still_ends(ipid, kernel, guest, cpu):
    pid = kernel.spin(cpu, "trader")
    result = guest.run(f"ipictl qualify --cpu {cpu} --duration 2s --max-single 1ms", check=False)
    assert f"warning: CPU {cpu} is in use by trader (tid {pid})" in result.stderr
    assert result.status == 2
    assert re.match(r"CRITICAL: 1 gap of 10 us or more, the longest 2 s", result.stdout)


@pytest.mark.long
def test_what_was_not_seen_whole_does_not_pass(ipid, guest, cpu):
    unrecorded = guest.run("ipictl qualify --cpu 1 --duration 1s --threshold 5ms", check=False)
    assert "does not record every kind of hit on CPU 1" in unrecorded.stderr
    assert unrecorded.status == 3
    assert unrecorded.stdout.startswith("UNKNOWN: coverage is incomplete;")

    for signal, words in ("$!", "UNKNOWN: the run was cut short"), ("-KILL $spinner", "was killed"):
        seconds = 60 if signal == "$!" else 3
        result = guest.run(
            f"""
            ipictl qualify --cpu {cpu} --duration {seconds}s --threshold 5ms 2>&1 &
            until spinner=$(pgrep -x ipictl-spin); do sleep 0.1; done
            sleep {SETTLE_SECONDS + 0.5}; kill {signal}; wait $!
            """,
            check=False,
        )
        assert result.status == 3
        assert words in result.stdout
    assert guest.run("pgrep -x ipictl-spin", check=False).stdout == ""
    everything = guest.run("ipictl qualify --cpu all --duration 1s", check=False)
    assert_one_line_error(everything, "leave out a CPU", status=3)
