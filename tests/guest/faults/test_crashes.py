# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon is killed, frozen, or loses power."""

import json
import random
import time
from collections import Counter
from itertools import pairwise

import pytest

from support.kernel import INSTANCES
from support.service import DATABASE, pick, total
from support.waiting import eventually

LOSS_ID = "fdb1073d5c834e93a7d165d5a39201b7"
MSR = "--function __rdmsr_safe_on_cpu"
INTEGRITY = f"sqlite3 -readonly {DATABASE} '.timeout 20000' 'PRAGMA integrity_check'"


def wait_for_answers(guest):
    eventually(lambda: guest.run("ipictl status", check=False).status == 0, "the daemon", 90)


def by_comm(rows):
    return Counter({row["comm"]: row["hits"] for row in rows})


def test_what_the_kernel_buffered_after_a_kill_is_counted(ipid, kernel, guest, cpu):
    window = ipid.from_now()
    kernel.send("msr", 12, cpu=cpu, name="answered")
    assert total(ipid.top("--comm answered")) == 12
    pid = int(
        guest.run(f"""
            daemon=$(systemctl show --value -p MainPID ipid)
            kill -STOP $daemon
            ipid-workload msr --count 34 --cpu {cpu} --name meanwhile
            kill -KILL $daemon
        """).stdout
    )
    wait_for_answers(guest)

    answer = ipid.ask(f"top {window} {MSR}")
    assert by_comm(answer["rows"]) == {"answered": 12, "meanwhile": 34}
    assert (34, pid) in pick(answer["rows"], "hits", "pid")
    assert "Nothing was watched" in answer["coverage"]["notes"][0]
    assert ipid.ask(f"top {ipid.from_now()}")["coverage"]["complete"]


@pytest.mark.long
def test_a_kill_loses_nothing_older_than_the_last_commit_and_doubles_nothing(ipid, guest, cpu):
    """No query comes between, so only the daemon's own beat can have stored the hits."""
    window = ipid.from_now()
    stored = (
        f"sqlite3 -readonly {DATABASE} \"SELECT sum(hits) FROM hits_per_day WHERE comm = 'beat'\""
    )
    for kills in range(1, 6):
        guest.run(f"ipid-workload msr --count 10 --cpu {cpu} --name beat")
        eventually(
            lambda n=kills: int(guest.run(stored).stdout.strip() or 0) >= 10 * n, "a commit", 5
        )
        guest.run("systemctl kill --signal=KILL ipid")
        wait_for_answers(guest)
    assert by_comm(ipid.top(f"{window} {MSR} --by comm")) == {"beat": 50}


@pytest.mark.long
def test_cleanup_removes_what_a_killed_daemon_left(stopped_ipid, kernel, guest, scratch):
    guest.run(f"""
        ipid --no-bus --db {scratch}/own.db 2>{scratch}/log & daemon=$!
        until grep -qs Watching {scratch}/log; do sleep 0.2; done
        kill -KILL $daemon; wait $daemon || true
    """)
    assert kernel.tracing() in (["bpf"], ["ipid", "ipid-noise"])
    guest.run("ipid --cleanup")
    assert kernel.tracing() == kernel.probes() == []


@pytest.mark.long
def test_a_hundred_kills_under_load(ipid, guest, cpu, scratch):
    """Each round has its own sender, so a hit that counts twice shows as one too many."""
    rounds, bursts, burst = 100, 4, 25
    seeded = random.Random(6)
    moments = " ".join(f"{seeded.uniform(0, 1.2):.3f}" for _ in range(rounds))
    query = f"ipictl top {ipid.from_now()} {MSR} --by comm --json"
    guest.run(
        f"""
        cd {scratch}
        round=0
        for moment in {moments}; do
            round=$((round + 1))
            for _ in $(seq {bursts}); do
                ipid-workload msr --count {burst} --cpu {cpu} --name kill-$round >/dev/null
                sleep 0.2
            done &
            # Every other kill comes while a query is under way, or just after it.
            if ((round % 2)); then ({query} >>answers || true) 2>/dev/null & fi
            sleep $moment
            systemctl kill --signal=KILL ipid
            wait
            until {query} >>answers 2>/dev/null; do sleep 0.1; done
            {INTEGRITY} >>integrity
        done
        """,
        timeout=2400,
    )

    assert guest.run(f"cat {scratch}/integrity").stdout.split() == ["ok"] * rounds
    answers = guest.run(f"jq -c . {scratch}/answers").stdout.splitlines()
    counts = [by_comm(json.loads(answer)["rows"]) for answer in answers]
    assert len(counts) >= rounds
    assert all(earlier <= later for earlier, later in pairwise(counts))
    assert all(hits <= bursts * burst for comm, hits in counts[-1].items() if comm)
    assert 0 < counts[-1].total() <= rounds * bursts * burst
    assert not json.loads(answers[-1])["coverage"]["complete"]
    print(f"{counts[-1].total()} of {rounds * bursts * burst} counted, {counts[-1][None]} unnamed")


@pytest.mark.long
def test_ten_power_cuts(ipid, kernel, guest, cpu):
    seeded = random.Random(6)
    window = ipid.from_now()
    ipid.systemctl("enable")
    guest.run("sync")
    try:
        for cut in range(10):
            kernel.send("msr", 20, cpu=cpu, name=f"cut-{cut}")
            guest.run(f"""
                while ipid-workload membarrier --count 50 --cpu {cpu} --name load; do
                    ipictl top
                done >/dev/null 2>&1 &
            """)
            time.sleep(seeded.uniform(0.5, 2))
            answered = by_comm(ipid.top(f"{window} --by comm"))
            time.sleep(seeded.choice([0, seeded.uniform(0, 1)]))
            guest.power_off()
            guest.power_on()
            wait_for_answers(guest)

            assert guest.run(INTEGRITY).stdout == "ok\n"
            answer = ipid.ask(f"top {window} --by comm")
            assert answered <= by_comm(answer["rows"])
            assert not answer["coverage"]["complete"]
            assert by_comm(ipid.top(f"{window} {MSR} --comm 'cut-*' --by comm")) == {
                f"cut-{each}": 20 for each in range(cut + 1)
            }
    finally:
        kernel.tune()
        ipid.systemctl("disable")


@pytest.mark.long
@pytest.mark.parametrize(("count", "overflows"), [(500, False), (20000, True)])
def test_frozen_through_a_storm_it_is_never_quietly_short(ipid, guest, cpu, count, overflows):
    ipid.systemctl("restart")
    window = ipid.from_now()
    guest.run(
        f"""
        daemon=$(systemctl show --value -p MainPID ipid)
        kill -STOP $daemon
        ipid-workload membarrier --count {count} --cpu {cpu} --name frozen
        kill -CONT $daemon
        """,
        timeout=180,
    )
    wait_for_answers(guest)

    answer = ipid.ask(f"top {window} --cpu {cpu} --function ipi_mb")
    coverage = answer["coverage"]
    assert coverage["complete"] != overflows, coverage
    assert total(answer["rows"]) <= count
    assert total(answer["rows"]) == count or not coverage["complete"]
    if overflows and "Nothing was watched" not in coverage["notes"][0]:
        assert coverage["lost_events"] >= count - total(answer["rows"])
        assert guest.run(f"journalctl -b -q -n 1 MESSAGE_ID={LOSS_ID}").stdout


@pytest.mark.long
@pytest.mark.sources("tracefs")
def test_events_that_someone_erased_show_as_untraced_ipis(ipid, kernel, guest, cpu):
    kernel.spin(cpu)
    kernel.settled_ipis(cpu)
    ipid.systemctl("restart")
    daemon, window = ipid.property("MainPID"), ipid.from_now()
    # A second, so that no IPI of before may still count as on its way.
    guest.run("sleep 1")
    ipid.top("--limit 1")
    for _ in range(2):
        guest.run(f"""
            kill -STOP {daemon}
            ipid-workload msr --count 15 --cpu {cpu} --name erased
            echo >{INSTANCES}/ipid/trace
            kill -CONT {daemon}
        """)
        answer = ipid.ask(f"top {window} --cpu {cpu} --comm erased")

    assert answer["rows"] == []
    assert not answer["coverage"]["complete"]
    assert answer["coverage"]["untraced_ipis"] == 30
    # The second loss falls within the journal's rate limit.
    entries = guest.run(f"journalctl -b -q -o json MESSAGE_ID={LOSS_ID} _PID={daemon}").stdout
    assert [json.loads(line)["IPID_UNTRACED_IPIS"] for line in entries.splitlines()] == ["15"]
