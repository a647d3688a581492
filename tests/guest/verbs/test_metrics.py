# SPDX-License-Identifier: GPL-2.0-or-later
"""Counters, and the exporter's unit."""

import re

import pytest

from support.metrics import scrape
from support.service import DATABASE, pick

pytestmark = pytest.mark.long

SETTINGS = "/etc/default/ipid-exporter"


def read_msrs(guest, count, cpu, options):
    guest.run(f"systemd-run -q {options} ipid-workload msr --count {count} --cpu {cpu}")


@pytest.fixture
def exporter(guest):
    guest.run("ip link set lo up")
    yield "ipid-exporter"
    print(guest.run("journalctl -b -q -u ipid-exporter -n 20").stdout)
    guest.run(f"systemctl stop ipid-exporter; rm -f {SETTINGS}")


def test_the_exporter_gives_exact_counts_and_outlives_the_daemon(ipid, kernel, guest, exporter):
    busy, cpu = kernel.isolated
    ipid.configure("[Daemon]\nIsolated=1\n")
    assert guest.run(f"systemctl is-enabled {exporter}", check=False).stdout == "disabled\n"
    kernel.spin(busy)
    before = kernel.settled_ipis(busy)
    guest.run(f"systemctl start {exporter}")
    assert kernel.ipis(busy) == before, ipid.top(f"--cpu {busy} --since 10s")

    first = scrape(guest)
    assert first.values("ipid_up") == [1]
    assert first.values("ipid_cpu_isolated") == first.values("ipid_cpu_watched") == [0, 1, 1, 1]
    assert first.values("ipid_untraced_ipis_total", cpu=busy) == [0]
    pid = guest.run(f"systemctl show --value -p MainPID {exporter}").stdout.strip()
    assert kernel.thread_cpus(pid) == {0}
    assert guest.run(f"ps -o user:20= -p {pid}").stdout.strip() == exporter
    assert "127.0.0.1:9742" in guest.run("ss -Hltn").stdout
    report = guest.run(f"systemd-analyze security --no-pager {exporter}").stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 3

    read_msrs(guest, 37, cpu, "--wait --unit reader")
    for count in (3, 4, 5):
        read_msrs(guest, count, cpu, "--wait")
    second = scrape(guest)
    second.assert_follows(first)
    msr = {"cpu": cpu, "kind": "call", "cause": "msr-read"}
    assert second.values("ipid_hits_total", unit="reader.service", **msr) == [37]
    assert second.values("ipid_hits_total", unit="run-*.service", **msr) == [12]
    assert second.values("ipid_stolen_seconds_total", unit="reader.service", **msr)[0] > 0
    rows, meta = ipid.call("Counters", "2 cause s msr-read by as 1 cpu")
    assert pick(rows, "cpu", "hits") == [(cpu, 49)]
    assert [meta["since_usec"] / 1e6] == second.values("ipid_start_time_seconds")

    before = kernel.settled_ipis(busy)
    counted = scrape(guest).values("ipid_cpu_ipis_total", cpu=busy)[0]
    read_msrs(guest, 11, busy, "--wait --unit reader")
    assert scrape(guest).values("ipid_cpu_ipis_total", cpu=busy) == [counted + 11]
    assert kernel.ipis(busy) == before + 11
    kernel.stop_spinners()

    ipid.systemctl("stop")
    assert scrape(guest).samples == {("ipid_up", frozenset()): 0}
    ipid.systemctl("start")
    third = scrape(guest)
    assert third.values("ipid_start_time_seconds") > second.values("ipid_start_time_seconds")
    assert third.values("ipid_hits_total", cause="msr-read") == []

    guest.write(SETTINGS, "LISTEN=[::1]:9743\n")
    guest.run(f"systemctl restart {exporter}")
    assert scrape(guest, "::1", 9743).values("ipid_up") == [1]


def test_a_scrape_writes_nothing(ipid, kernel, guest, cpu):
    """One commit is the idle daemon's own, each minute. Any other query makes one for each call."""

    def commits(command):
        script = f"""
            for i in 1 2 3 4 5 6; do
                {command} >/dev/null
                stat -c %y {DATABASE}-wal
            done | uniq | wc -l
        """
        return int(guest.run(script).stdout) - 1

    ipid.configure(f"[Daemon]\nCPUs={cpu}\n")
    kernel.spin(cpu)
    kernel.settled_ipis(cpu)
    assert commits("ipictl status") == 5
    assert commits("ipictl metrics") <= 1
