# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl explain and the bus's Explain, on stalls that the test plants."""

import re

import pytest

from support.local_noise import device_irq
from support.service import DATABASE
from vm import paths

# For each sort of tests/guest/stalls.c: the kind, the causes and the culprit. A flush has the
# second cause while ipid takes no stacks, as it may not at this rate.
PLANTED = {
    "msr": ("call", ["msr-read"], "planter"),
    "flush": ("call", ["tlb-madvise", "user-tlb-flush"], "planter"),
    "work": ("work", ["vmstat-refresh"], "planter"),
    "irq": ("irq", ["device-irq"], "virtio"),
    "stray": ("preempt", ["stray-task"], "backup"),
    "timer": ("timer", ["timer-perf"], "perf_swevent_hrtimer"),
}


def read_clock(guest, name):
    script = f"import time; print(time.clock_gettime_ns(time.CLOCK_{name.upper()}))"
    return int(guest.run(f"python3 -S -c '{script}'").stdout)


@pytest.mark.machines("6.12-counted")
def test_planted_stalls_get_their_culprits(ipid, kernel, guest, scratch, cpu):
    guest.put(paths.BUILD / "tests/guest/ipid-stalls", f"{scratch}/stalls")
    with device_irq(guest, kernel, cpu):
        guest.run(f"{scratch}/stalls {cpu} 100 >{scratch}/log", timeout=600)
    log = guest.run(f"cat {scratch}/log").stdout
    *lines, last = log.splitlines()
    hits, milliseconds = map(int, re.findall(r"\d+", last))
    assert hits >= 0.98 * milliseconds

    rows = ipid.ask(f"explain --spikes {scratch}/log")["rows"]
    right, wrong = 0, []
    for line, row in zip(lines, rows, strict=True):
        kind, causes, culprit = PLANTED[line.split()[-1]]
        kinds = {hit["kind"] for hit in row["interruptions"] if hit["cause"] in causes}
        assert sum(hit["share_ns"] or 0 for hit in row["interruptions"]) == row["explained_ns"]
        assert row["explained_ns"] <= row["took_ns"]
        assert row["culprit"] in (None, row["suspect"])
        if row["suspect_cause"] in causes and row["suspect"].startswith(culprit) and kind in kinds:
            right += 1
        elif row["suspect"]:
            wrong.append((line, row["suspect_cause"], row["suspect"], row["culprit"]))
    sure = sum(row["culprit"] is not None for row in rows)
    print(f"{right} right, {sure} with a tenth of the stall or more; {len(wrong)} wrong; {last}")
    assert (len(rows), wrong) == (100, [])
    assert right >= 99


def test_a_quiet_moment_is_quiet_and_complete(ipid, kernel, guest, cpu):
    kernel.spin(cpu, "trader")
    for _ in range(20):
        before = kernel.interrupts(cpu)
        at = guest.run("sleep 0.1; date +%s.%N; sleep 0.1").stdout.strip()
        if kernel.interrupts(cpu) == before:
            break
    else:
        pytest.fail("the CPU does not come to rest")
    command = f"explain --cpu {cpu} --at {at} --took 40us"
    (row,) = ipid.ask(command)["rows"]
    assert (row["state"], row["complete"], row["interruptions"]) == ("quiet", True, [])
    assert "Quiet: nothing interrupted it" in guest.run(f"ipictl {command}").stdout


@pytest.mark.long
def test_not_kept_and_not_watched_are_not_called_quiet(ipid, kernel, guest, scratch, cpu):
    kernel.spin(cpu, "trader")
    start = read_clock(guest, "realtime")
    kernel.send("msr", 1000, cpu=cpu, name="storm")
    hits = ipid.ask(f"events --comm storm --since @{start // 10**9}")["rows"]
    assert len(hits) == 1000
    arrivals = (hits[i]["time_usec"] + hits[i]["delay_ns"] // 1000 for i in (400, 900))
    asked, other = (f"explain --cpu {cpu} --at {usec}" for usec in arrivals)
    (live,) = ipid.ask(asked)["rows"]
    assert (live["state"], live["culprit"]) == ("interrupted", "storm")

    ipid.systemctl("stop")
    stopped = read_clock(guest, "realtime")
    ipid.systemctl("start")
    assert ipid.ask(asked)["rows"] == [live]
    assert ipid.ask(f"{asked} --db {DATABASE}")["rows"] == [live]
    for command, state in (
        (other, "not-kept"),
        (f"explain --cpu {cpu} --at {stopped}", "not-watched"),
    ):
        (row,) = ipid.ask(command)["rows"]
        assert (row["state"], row["complete"]) == (state, False)
        assert f"Incomplete ({state.replace('-', ' ')})" in guest.run(f"ipictl {command}").stdout


@pytest.mark.long
@pytest.mark.parametrize("clock", ["realtime", "monotonic", "boottime", "tai"])
def test_every_clock_finds_the_hit(ipid, kernel, guest, cpu, clock):
    start = read_clock(guest, clock)
    pid = kernel.send("msr", 1, cpu=cpu, name="clocked")
    took = read_clock(guest, clock) - start
    (row,) = ipid.ask(f"explain --cpu {cpu} --clock {clock} --at {start} --took {took}ns")["rows"]
    assert clock != "realtime" or row["time_ns"] == start
    assert [hit["pid"] for hit in row["interruptions"] if hit["cause"] == "msr-read"] == [pid]


@pytest.mark.long
def test_the_spikes_of_cyclictest(ipid, guest, scratch, cpu):
    guest.run(f"""
        cyclictest -q -a {cpu} --mainaffinity 0 -t 1 -p 10 -D 3 --spike 50000 >{scratch}/log &
        sleep 1.5
        hog=$(ipid-workload spin --cpu {cpu} --victim hog)
        chrt --fifo --pid 50 $hog; sleep 0.3; kill -KILL $hog
        wait
    """)
    answer = ipid.ask(f"explain --cpu {cpu} --spikes {scratch}/log")
    worst = max(answer["rows"], key=lambda row: row["took_ns"])
    # cyclictest slept when the hog came, so it was not preempted. The kill ends its wait.
    assert (worst["victim"], worst["culprit"]) == ("hog", None)
    assert "signal" in [hit["cause"] for hit in worst["interruptions"]]
    assert "does not see that wait" in " ".join(answer["coverage"]["notes"])


def test_the_c_example_explains_its_own_stall(ipid, guest, scratch, cpu):
    guest.put(paths.BUILD / "examples/stall_watch", f"{scratch}/stall_watch")
    output = guest.run(f"""
        setpriv --reuid nobody --regid ipid --clear-groups {scratch}/stall_watch {cpu} 100000 2 &
        sleep 0.7
        hog=$(ipid-workload spin --cpu {cpu} --fifo --victim hog); sleep 0.3; kill -KILL $hog
        wait $!
    """).stdout
    assert re.search(r"ns 2 interrupted: \d+% explained, mostly by hog \(stray-task\)", output)
