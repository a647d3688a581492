# SPDX-License-Identifier: GPL-2.0-or-later
"""Noise= chooses where local hits are recorded, and never sends an IPI while ipid runs."""

import pytest

from support.kernel import INSTANCES
from support.local_noise import use_shared_folder
from support.service import pick, total
from support.waiting import eventually

NOISE = f"{INSTANCES}/ipid-noise"


def reload_with(ipid, guest, text, cpus):
    ipid.add_config(f"[Daemon]\n{text}\n")
    guest.run(f"kill -HUP {ipid.property('MainPID')}")
    eventually(lambda: ipid.ask("status")["noise_cpus"] == cpus, f"Noise on '{cpus}'")


def events_written_on(guest, cpu):
    stats = guest.run(f"cat {NOISE}/per_cpu/cpu{cpu}/stats").stdout.splitlines()
    return sum(
        int(line.split()[-1]) for line in stats if line.startswith(("entries", "read events"))
    )


@pytest.mark.sources("tracefs")
def test_housekeeping_cpus_record_nothing_until_a_silent_reload_asks(ipid, kernel, guest, cpu):
    kernel.spin(cpu)
    before, written = kernel.settled_ipis(cpu), events_written_on(guest, 0)
    use_shared_folder(guest)
    assert events_written_on(guest, 0) == written

    reload_with(ipid, guest, "CPUs=all\nNoise=all", "0-3")
    window = ipid.from_now()
    use_shared_folder(guest)
    assert total(ipid.top(f"{window} --cpu 0 --cause tick-not-nohz")) > 0

    reload_with(ipid, guest, "Noise=no", "")
    eventually(lambda: guest.run(f"cat {NOISE}/tracing_cpumask").stdout == "0\n", "an empty mask")
    reload_with(ipid, guest, "", "2-3")
    assert kernel.ipis(cpu) == before


def test_adopted_tracing_gains_no_events_and_says_so(stopped_ipid, kernel, guest, cpu):
    ipid = stopped_ipid
    ipid.add_config("[Daemon]\nNoise=no\n")
    ipid.systemctl("start")
    assert kernel.tracing() in (["ipid"], ["bpf"])
    kernel.spin(cpu)
    before = kernel.settled_ipis(cpu)

    ipid.configure("")
    assert kernel.ipis(cpu) == before
    status = ipid.ask("status")
    assert status["noise_cpus"] == ""
    assert "a stop and a start" in status["features"]["irqs"]["reason"]
    assert not ipid.ask(f"noise {ipid.from_now()}")["coverage"]["complete"]
    kernel.stop_spinners()
    ipid.systemctl("stop")


def test_a_restart_keeps_local_hits_without_a_gap(ipid, kernel, guest, cpu):
    window = f"{ipid.from_now()} --cpu {cpu}"
    guest.run(f"""
        ipid-workload sample --count 300 --cpu {cpu} --from {cpu} &
        systemctl reset-failed; systemctl restart ipid; wait
    """)

    answer = ipid.ask(f"top {window} --cause timer-perf")
    assert total(answer["rows"]) == 300
    assert answer["coverage"]["complete"], answer["coverage"]


@pytest.mark.sources("tracefs")
def test_a_changed_mask_is_found_and_set_again(ipid, guest):
    window = ipid.from_now()
    guest.run(f"echo 1 >{NOISE}/tracing_cpumask")

    assert not ipid.ask(f"noise {window}")["coverage"]["complete"]
    eventually(lambda: guest.run(f"cat {NOISE}/tracing_cpumask").stdout == "c\n", "the mask")
    eventually(lambda: ipid.ask(f"noise {ipid.from_now()}")["coverage"]["complete"], "the repair")


@pytest.mark.parametrize("is_real_time", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_restart_remembers_who_waits_for_whom(ipid, kernel, guest, cpu, is_real_time):
    kernel.spin(cpu, "trader", fifo=False)
    guest.run("sleep 0.3")
    kernel.spin(cpu, "hog", fifo=is_real_time)
    ipid.systemctl("restart")
    window = f"{ipid.from_now()} --cpu {cpu}"
    guest.run("sleep 1")

    rows = ipid.top(f"{window} --cause stray-task --by comm,victim")
    assert pick(rows, "comm", "victim") == [("hog", "trader")]
