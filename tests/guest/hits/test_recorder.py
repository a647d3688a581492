# SPDX-License-Identifier: GPL-2.0-or-later
"""The flight recorder has every recent hit, and the database the worst ones."""

from support import needs
from support.service import between, since, unwrap

STORM = 5000


@needs.X86
def test_a_storm_is_whole_until_a_restart_and_its_worst_hits_stay(ipid, kernel, cpu):
    start = ipid.from_now()
    for target in kernel.isolated:
        kernel.send("msr", STORM, cpu=target, name="storm")

    storm = ipid.ask(f"events {start} --cpu {cpu} --comm storm --function __rdmsr_safe_on_cpu")
    times = [row["time_usec"] for row in storm["rows"]]
    assert (len(times), storm["dropped_hits"]) == (STORM, 0)
    first, last = times[3000], times[3020]
    narrow = f"{between(first, last)} --cpu {cpu} --comm storm"
    inside = [time for time in times if first <= time < last]
    assert [row["time_usec"] for row in ipid.ask(f"events {narrow}")["rows"]] == inside
    assert ipid.ask(f"why {narrow}")["rows"][0]["hits"] == len(inside)
    assert len(ipid.ask(f"events {since(first)} --until +1us --cpu {cpu}")["rows"]) >= 1

    def explain(usec):
        (row,), _ = ipid.call("Explain", f"3 cpu s {cpu} at_usec t {usec} took_ns t 500000")
        return row["state"], [unwrap(hit)["time_usec"] for hit in row["interruptions"]]

    explained = explain(times[4000])
    assert explained[0] == "interrupted"
    assert times[4000] in explained[1]

    ipid.systemctl("restart")
    assert explain(times[4000]) == explained
    assert explain(times[2000])[0] == "not-kept"
    window = f"{start} --until @{storm['until_usec'] / 1e6:.6f}"
    for scope in ("", "--all"):
        maxima = ipid.top(f"{window} --isolated --by cpu {scope}")
        assert sorted(row["cpu"] for row in maxima) == kernel.isolated
        for row in maxima:
            worst = ipid.ask(f"events {window} --cpu {row['cpu']} --sort stolen --limit 1 {scope}")
            assert worst["dropped_hits"] > STORM / 2
            assert worst["rows"][0]["stolen_ns"] == row["max_ns"]
