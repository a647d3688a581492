# SPDX-License-Identifier: GPL-2.0-or-later
"""The daemon started by hand."""

import pytest

from support.foreground import foreground
from support.service import pick, total
from support.waiting import eventually
from vm import paths

SANITIZER_OPTIONS = "ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=halt_on_error=1:exitcode=99"


def test_ends_by_itself_after_a_duration(stopped_ipid, kernel, guest, scratch):
    guest.run(f"ipid --no-bus --db {scratch}/own.db --duration 1s")

    assert kernel.tracing() == []
    assert stopped_ipid.ask(f"top --db {scratch}/own.db")["coverage"]["observed_usec"] >= 10**6


def test_runs_without_the_bus(stopped_ipid, kernel, guest, scratch, cpu):
    with foreground(guest, scratch, "ipid --no-bus --db own.db") as daemon:
        daemon.wait_for("Watching")
        pid = kernel.send("msr", 44, cpu=cpu, name="standalone")
        assert "io.ipid1" not in guest.run("busctl list --acquired").stdout
        status, stderr = daemon.terminate()

    assert status == 0, stderr
    assert kernel.tracing() == []
    rows = stopped_ipid.top(f"--db {scratch}/own.db --isolated --comm standalone")
    assert pick(rows, "cpu", "hits", "pid") == [(cpu, 44, pid)]


@pytest.mark.long
def test_the_sanitized_build_weathers_a_storm(stopped_ipid, kernel, guest, scratch, cpu):
    for program in ("ipid", "ipictl"):
        guest.put(paths.SANITIZED_BUILD / program, f"{scratch}/{program}")
    other = kernel.isolated[1]

    with foreground(guest, scratch, f"{SANITIZER_OPTIONS} ./ipid --db own.db") as daemon:
        eventually(lambda: guest.run("ipictl status", check=False).status == 0, "the bus name", 60)
        kernel.send("membarrier", 3000, cpu=cpu, name="before-storm")
        assert total(stopped_ipid.top("--comm before-storm --function ipi_mb")) == 3000
        window, before = stopped_ipid.from_now(), kernel.settled_ipis(cpu)
        # Enough to overflow a buffer, among short-lived tasks and a client's queries.
        guest.run(
            f"""
            ipid-workload membarrier --count 60000 --cpu {cpu} --name flood & flood=$!
            for mode in munmap msr wakeup timer reschedule static-key stat-refresh; do
                ipid-workload $mode --count 20 --cpu {other} --name "mix-$mode"
            done
            stress-ng --quiet --fork 1 --mmap 1 --mmap-bytes 4M --timeout 2 --taskset 0-{other}
            for query in top 'top --json' 'top --csv --by victim,callsite' cpus status; do
                {SANITIZER_OPTIONS} {scratch}/ipictl $query
            done
            wait $flood
            """,
            timeout=180,
        )
        # Fewer than were asked for: a call skips the victim while another task has its CPU.
        arrived = kernel.ipis(cpu) - before
        flood = stopped_ipid.top("--comm flood --function ipi_mb")
        answer = stopped_ipid.ask(f"top {window} --cpu {cpu} --by kind")
        status, stderr = daemon.terminate()

    assert status == 0, stderr
    assert 0 < total(flood) <= 60000
    if total(answer["rows"], "interrupts") < arrived:
        assert not answer["coverage"]["complete"]
        assert answer["coverage"]["lost_events"] > 0
    assert kernel.tracing() == []
