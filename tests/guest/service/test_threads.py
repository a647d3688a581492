# SPDX-License-Identifier: GPL-2.0-or-later
"""The live daemon under ThreadSanitizer. A replay has only one thread, so it would show nothing."""

import subprocess

import pytest

from support.foreground import foreground
from support.service import total
from support.waiting import eventually
from vm import paths

COMMAND = "TSAN_OPTIONS=exitcode=99 ./ipid --db own.db --config own.conf"


@pytest.mark.long
def test_no_race_in_a_storm_with_queries_and_reloads(stopped_ipid, kernel, guest, scratch, cpu):
    subprocess.run([paths.TOP / "tools/build", "thread"], check=True)
    guest.put(paths.BUILD.with_name("thread") / "ipid", f"{scratch}/ipid")
    guest.write(f"{scratch}/own.conf", "[Daemon]\n")

    with foreground(guest, scratch, COMMAND) as daemon:
        eventually(lambda: guest.run("ipictl status", check=False).status == 0, "the bus name", 90)
        kernel.send("membarrier", 1000, cpu=cpu, name="before-storm")
        before = stopped_ipid.top("--comm before-storm --function ipi_mb")
        guest.run(
            f"""
            ipid-workload membarrier --count 20000 --cpu {cpu} --name flood & flood=$!
            for cpus in all isolated; do
                printf '[Daemon]\\nCPUs=%s\\n[Rule last-%s]\\nHits=9\\n' $cpus $cpus >{scratch}/new
                mv {scratch}/new {scratch}/own.conf
                kill -HUP {daemon.pid}
                ipictl events --limit 50 >/dev/null & other=$!
                ipid-workload msr --count 20 --cpu {cpu} --name mix
                for query in top why cpus alerts status; do ipictl $query >/dev/null; done
                wait $other
            done
            wait $flood
            """,
            timeout=180,
        )
        eventually(lambda: "last-isolated" in guest.run("ipictl rules").stdout, "the reload", 60)
        threads = guest.run(f"ls /proc/{daemon.pid}/task").stdout.split()
        status, stderr = daemon.terminate()

    assert status == 0, stderr
    assert "ThreadSanitizer" not in stderr, stderr
    assert total(before) == 1000
    # The loop, the sanitizer's own, and at least one of the pool.
    assert len(threads) > 2
    assert kernel.tracing() == []
