# SPDX-License-Identifier: GPL-2.0-or-later
"""`ipictl check` around a command, and `diff` around a change."""

import json
import shlex

import pytest

from support.service import pick
from support.waiting import eventually

PLANT = """
import os, signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
msr = os.open(f"/dev/cpu/{sys.argv[1]}/msr", os.O_RDONLY)
open(sys.argv[2]).read()
signal.sigwait([signal.SIGUSR1])
time.sleep(5.5)
os.pread(msr, 8, 0x10)
"""


def send(count, cpu, name="gated"):
    return f"ipid-workload msr --count {count} --cpu {cpu} --name {name}"


def status(guest, arguments):
    return guest.run(f"ipictl check {arguments}", check=False, timeout=120).status


def test_exactly_the_commands_ipis_count(ipid, guest, cpu):
    gate = f"ipictl check --cpu {cpu} --function '__rdmsr*' --max-hits"
    result = guest.run(f"""
        set +e
        {send(5, cpu, "earlier")} >/dev/null
        {gate} 9 -- {send(10, cpu)}; echo status $?
        {gate} 10 -- {send(10, cpu)}; echo status $?
    """).stdout
    assert [line for line in result.splitlines() if "status" in line] == ["status 2", "status 0"]
    assert "gated" in result
    assert "earlier" not in result
    assert status(guest, "--cpu 1 --max-hits 10 -- true") == 3
    assert status(guest, f"--cpu {cpu} --max-hits 10 -- false") == 3


def test_the_skipped_end_is_exact_amid_a_steady_sender(ipid, guest, cpu):
    """Its stored second has hits on both sides of the edge."""
    reader = (
        f"f = os.open('/dev/cpu/{cpu}/msr', 0)\nfor _ in range(60): os.pread(f, 8, 16); sleep(.02)"
    )
    program = shlex.quote(f"import os; from time import sleep; {reader}")
    gate = f"ipictl check --cpu {cpu} --cause msr-read --max-hits 0 --skip-end 300ms --json"
    answer = json.loads(guest.run(f"{gate} -- python3 -c {program}", check=False).stdout)
    assert answer["verdict"] == "over"
    assert answer["skipped_end_ns"] == 300 * 10**6
    assert answer["hits"] + answer["skipped_hits"] == 60


def test_a_misspelt_filter_is_told_before_the_command_runs(ipid, guest):
    gate = "ipictl check --isolated --max-hits 0 --cause msr-raed"
    result = guest.run(f"{gate} -- sh -c 'echo started >&2'", check=False)
    warning, started = result.stderr.splitlines()
    assert (result.status, "did you mean msr-read" in warning, started) == (3, True, "started")


def gate_oslat(guest, seconds, first=":"):
    """The README's gate, with more time for oslat to warm up and start its threads anew."""
    oslat = f"oslat --quiet --cpu-list 2-3 --cpu-main-thread 0 --duration {seconds}"
    result = guest.run(
        "ipictl check --isolated --max-ipis 0 --skip-start 5s --skip-end 1s --json"
        f" -- sh -c '{first}; exec {oslat}'",
        check=False,
        timeout=120,
    )
    return result.status, json.loads(result.stdout)


@pytest.mark.parametrize("runs", [1, pytest.param(10, marks=pytest.mark.long)])
def test_a_gate_around_oslat_passes_on_quiet_cpus(ipid, guest, runs):
    for _ in range(runs):
        exit_status, answer = gate_oslat(guest, 6)
        assert (exit_status, answer["ipis"]) == (0, 0), answer
        assert answer["skipped_hits"] > 0
        assert answer["coverage"]["observed_usec"] >= 500_000


def test_a_gate_around_oslat_fails_on_one_ipi_in_the_middle(ipid, guest, cpu, scratch):
    """The sender starts first, as beside oslat an emulated CPU takes seconds to start a program."""
    guest.write(f"{scratch}/plant.py", PLANT)
    guest.run(f"""
        cd {scratch}; mkfifo go; ln -s /usr/bin/python3 planted
        systemd-run -q --collect {scratch}/planted {scratch}/plant.py {cpu} {scratch}/go
        echo >go
    """)
    exit_status, answer = gate_oslat(guest, 7, "kill -USR1 $(pgrep -x planted)")
    assert (exit_status, answer["ipis"]) == (2, 1), answer
    assert pick(answer["rows"], "cpu", "comm", "hits") == [(cpu, "planted", 1)]


@pytest.mark.parametrize(
    ("delay", "interruption"),
    [
        ("ExecStartPre=/bin/sleep 3", "systemctl restart --no-block ipid"),
        ("RestartSec=3", "systemctl kill --signal KILL ipid"),
    ],
    ids=["restart", "crash"],
)
def test_a_service_that_is_coming_back_is_waited_for(ipid, guest, cpu, delay, interruption):
    folder = "/run/systemd/system/ipid.service.d"
    guest.run(f"""
        mkdir -p {folder}
        printf '[Service]\\n{delay}\\n' >{folder}/delay.conf
        systemctl daemon-reload
    """)
    # With this TMPDIR, a private daemon could not start.
    gate = f"TMPDIR=/nonexistent ipictl check --cpu {cpu} --comm gated --max-hits 9 --json"
    try:
        result = guest.run(
            f"""
            {interruption}
            while ipictl status >/dev/null 2>&1; do sleep 0.1; done
            {gate} --function '__rdmsr*' -- {send(10, cpu)}
            """,
            check=False,
            timeout=120,
        )
    finally:
        guest.run(f"rm {folder}/delay.conf; systemctl daemon-reload")
    assert result.status == 2, result
    assert pick(json.loads(result.stdout)["rows"], "comm", "hits") == [("gated", 10)]


@pytest.mark.long
def test_commands_that_go_wrong(ipid, guest, cpu):
    gate = f"--cpu {cpu} --max-hits 10000"
    assert status(guest, f"{gate} -- no-such-program") == 3
    assert status(guest, f"{gate} -- sh -c 'kill -SEGV $$'") == 3
    assert status(guest, f"{gate} -- sh -c 'systemctl stop ipid; systemctl start ipid'") == 3
    assert status(guest, f"{gate} --function '__rdmsr*' -- systemctl restart ipid") == 0
    result = guest.run(f"ipictl check {gate} --json -- sh -c 'echo noise; exit 7'", check=False)
    assert (json.loads(result.stdout)["command_status"], result.stderr) == (7, "noise\n")


@pytest.mark.long
def test_root_gets_a_private_daemon(stopped_ipid, kernel, guest, cpu, scratch):
    kernel.spin(cpu)
    gate = f"TMPDIR={scratch} ipictl check --cpu {cpu} --json --max-hits"
    for budget, expected in ((9, 2), (10, 0)):
        result = guest.run(f"{gate} {budget} -- {send(10, cpu)}", check=False, timeout=120)
        assert result.status == expected, result
        assert pick(json.loads(result.stdout)["rows"], "comm", "hits") == [("gated", 10)]

    ended = guest.run(f"{gate} 0 -- sh -c 'kill -TERM $PPID; exec sleep 60'", check=False)
    assert (ended.status, json.loads(ended.stdout)["command_status"]) == (3, 128 + 15)
    assert kernel.tracing() == []
    assert guest.run(f"ls {scratch}").stdout == ""

    guest.run(f"{gate} 0 -- sh -c 'kill -KILL $PPID'", check=False)
    eventually(lambda: kernel.tracing() == [], "the private daemon's end")

    nobody = "setpriv --reuid nobody --regid nogroup --clear-groups"
    refused = guest.run(f"{nobody} ipictl check --max-hits 0 -- true", check=False)
    assert (refused.status, "root" in refused.stderr) == (3, True)


@pytest.mark.long
def test_diff_around_a_moment(ipid, kernel, cpu):
    start = ipid.from_now()
    kernel.send("msr", 6, cpu=cpu, name="tuned-away")
    moment = ipid.from_now().split()[1]
    kernel.send("msr", 4, cpu=cpu, name="tuned-in")
    rows = ipid.ask(f"diff {start} {moment} --comm 'tuned-*' --function '__rdmsr*'")["rows"]
    assert pick(rows, "comm", "change", "before_hits", "after_hits") == [
        ("tuned-away", "gone", 6, 0),
        ("tuned-in", "new", 0, 4),
    ]
