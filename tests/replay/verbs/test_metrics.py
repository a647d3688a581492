# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl metrics in each of its forms, and a real Prometheus at the other end."""

import re
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import pytest

from measures.prometheus import SHIPPED, dashboard_queries, programs, prometheus, request
from support.metrics import Metrics
from support.noisy_cpu import OWN_NS, TICKS, noisy_trace, record
from support.private_bus import private_bus
from support.service import assert_one_line_error
from support.waiting import eventually
from vm import paths

pytestmark = pytest.mark.slow

DOWN = {("ipid_up", frozenset()): 0}
ONE_BUILD = pytest.mark.parametrize(
    "bindir", [paths.BUILD], indirect=True, scope="session", ids=lambda path: path.name
)


def scrape(address):
    status, text = request(address)
    assert status == 200
    return Metrics(text)


def change(database, script):
    with closing(sqlite3.connect(database, timeout=60)) as db:
        db.executescript(script)


@contextmanager
def exporter(ipictl, options="--listen 0"):
    process = ipictl.start(f"metrics {options}")
    try:
        yield re.fullmatch(r"Serving http://(.*)/metrics\n", process.stderr.readline().decode())[1]
    finally:
        process.terminate()
        assert ipictl.finish(process).status == 0


@contextmanager
def daemon(ipictl, database):
    command = [ipictl.path.parent / "tests/replay/bus-host", database]
    with subprocess.Popen(command, env=ipictl.environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield
        finally:
            process.terminate()


@pytest.fixture
def database(full_db, tmp_path):
    """A copy in which every sender has a unit with an awkward name."""
    path = shutil.copy(full_db, tmp_path / "copy.db")
    change(
        path,
        r"""
        INSERT INTO names VALUES (999999, 'a"} 1 \x2d é.service');
        UPDATE senders SET unit = 999999;
        """,
    )
    return path


def test_a_capture_gives_the_counts_of_its_workload(ipictl):
    metrics = Metrics(ipictl.text("metrics --from captures/full.dat"))
    assert metrics.values("ipid_hits_total", cause="membarrier", cpu=2, unit="-") == [50]
    assert metrics.values("ipid_hits_total", cause="msr-read", cpu=3) == [40 + 6 * 5]
    assert metrics.values("ipid_stolen_seconds_total", cause="msr-read")[0] > 0
    for cpu in range(4):
        parts = metrics.values("ipid_hits_total", cpu=cpu)
        assert metrics.values("ipid_cpu_hits_total", cpu=cpu) == [sum(parts)]
    assert metrics.values("ipid_coverage_complete") == [1]


def test_what_a_capture_cannot_tell_is_no_zero(ipictl):
    metrics = Metrics(ipictl.text("metrics --from captures/lost.dat"))
    assert metrics.values("ipid_lost_events_total")[0] > 0
    assert metrics.values("ipid_coverage_complete") == [0]
    assert metrics.values("ipid_cpu_stolen_seconds_total") == []
    assert metrics.values("ipid_untraced_ipis_total") == []
    assert set(metrics.values("ipid_cpu_local_hits_recorded")) == {0}
    for name in "kernel_interrupts_total", "interruption_duration_seconds_count":
        assert metrics.values(f"ipid_{name}") == []


def test_local_hits_are_in_the_new_families_alone(ipictl):
    record(ipictl, noisy_trace())
    metrics = Metrics(ipictl.text("metrics --db db"))
    assert metrics.values("ipid_hits_total", cpu=2) == []
    assert metrics.values("ipid_cpu_hits_total", cpu=2) == [0]
    assert metrics.values("ipid_cpu_local_hits_recorded", cpu=2) == [1]
    assert metrics.values("ipid_interruptions_total", cause="tick-runnable") == [TICKS]
    for kind, ns in OWN_NS.items():
        assert metrics.values("ipid_interruptions_total", cpu=2, kind=kind) == [1]
        assert metrics.values("ipid_interrupted_seconds_total", kind=kind) == [ns / 10**9]
    times = [*OWN_NS.values(), *[1000] * TICKS]
    edges_us = (1, 2, 5, 10, 20, 50, 100, 1000, 10_000, 100_000, float("inf"))
    histogram = "ipid_interruption_duration_seconds"
    within = [sum(ns <= edge * 1000 for ns in times) for edge in edges_us]
    assert metrics.values(f"{histogram}_bucket", cpu=2) == within
    assert metrics.values(f"{histogram}_sum", cpu=2) == [sum(times) / 10**9]


def test_a_database_tells_what_went_unseen(ipictl, database):
    counts = "SELECT DISTINCT span_usec, start_usec"
    one = "FROM buckets WHERE first_usec = (SELECT min(first_usec) FROM buckets)"
    change(
        database,
        f"""
        UPDATE facts SET value = 'live' WHERE key = 'source';
        UPDATE coverage SET noise = '2';
        UPDATE names SET text = replace(text, 'false', 'true')
            WHERE id = (SELECT features FROM coverage);
        INSERT INTO interrupts {counts}, 2, 5 {one};
        INSERT INTO local_interrupts {counts}, 2, 30 {one};
        INSERT INTO local_interrupts {counts}, 3, 700 {one};
        INSERT INTO local_losses SELECT end_usec, 2, start_usec, 9, 4 FROM coverage;
        """,
    )
    metrics = Metrics(ipictl.text(f"metrics --db {database}"))
    assert metrics.values("ipid_kernel_interrupts_total") == [0, 0, 35, 700]
    assert metrics.values("ipid_unseen_interrupts_total") == [0, 0, 4, 700]
    assert metrics.values("ipid_lost_local_events_total") == [0, 0, 9, 0]
    assert metrics.values("ipid_lost_events_total") == [0]
    assert metrics.values("ipid_coverage_complete") == [1]


def test_a_unit_stays_text(ipictl, database):
    metrics = Metrics(ipictl.text(f"metrics --db {database}"))
    unit = r'a"} 1 \x2d é.service'
    assert metrics.values("ipid_hits_total", cause="membarrier", unit=unit) == [50]


def test_a_textfile_is_replaced_whole_and_never_left_stale(ipictl, full_db):
    folder = ipictl.folder / "collector"
    folder.mkdir()
    file = folder / "ipid.prom"
    assert ipictl.text(f"metrics --db {full_db} --textfile {file}", umask=0o077) == ""
    assert file.stat().st_mode & 0o777 == 0o644
    with file.open() as earlier:
        assert_one_line_error(ipictl.run(f"metrics --textfile {file}"), "bus")
        assert earlier.read() == ipictl.text(f"metrics --db {full_db}")
    assert Metrics(file.read_text()).samples == DOWN
    assert list(folder.iterdir()) == [file]


@pytest.mark.parametrize(
    ("options", "words", "status"),
    [
        ("--listen 1 --textfile x", "not both", 2),
        ("--listen 65536", "not an address", 2),
        ("--listen 127.0.0.1", "not an address", 2),
        ("--listen ::1:9742", "[IPV6]:PORT", 2),
        ("--listen [::1]", "not an address", 2),
        ("--since 1h", "does not take", 2),
        ("--listen 0 --db missing", "missing", 1),
        ("--textfile missing/x.prom", "missing/x.prom", 1),
        ("--textfile captures", "not a regular file", 1),
        ("", "bus", 1),
    ],
)
def test_refusals(ipictl, options, words, status):
    assert_one_line_error(ipictl.run(f"metrics {options}"), words, status=status)


def test_the_exporter_outlives_the_daemon_and_the_bus(ipictl, database):
    expected = Metrics(ipictl.text(f"metrics --db {database}")).samples
    with exporter(ipictl) as address:
        assert address.startswith("127.0.0.1:")
        for _ in range(2):
            assert scrape(address).samples == DOWN
            with private_bus(ipictl):
                with daemon(ipictl, database):
                    assert scrape(address).samples == expected
                assert scrape(address).samples == DOWN


def test_other_requests_and_idle_clients(ipictl, full_db):
    with exporter(ipictl, f"--listen :0 --db {full_db}") as address, ExitStack() as idle:
        host, port = address.split(":")
        assert_one_line_error(ipictl.run(f"metrics --listen {port}"), "in use")
        assert request(address, "/other")[0] == 404
        assert request(address, method="POST")[0] == 405
        assert request(address, method="HEAD") == (200, "")
        # One peer gets 16 connections, and the next is closed at once.
        for _ in range(17):
            last = socket.create_connection((host, port), 9, source_address=("127.0.0.2", 0))
            idle.enter_context(last)
        assert last.recv(1) == b""
        assert scrape(address).values("ipid_up") == [1]


@ONE_BUILD
def test_promtool_accepts_the_metrics_and_passes_the_rules(ipictl, database):
    def promtool(*arguments, **settings):
        subprocess.run([programs() / "promtool", *arguments], check=True, **settings)

    promtool("check", "metrics", input=ipictl.text(f"metrics --db {database}").encode())
    cases = Path(__file__).with_name("prometheus_rules.yml")
    promtool("test", "rules", cases)
    alerts = set(re.findall(r"alert: (\w+)", (SHIPPED / "ipid.rules.yml").read_text()))
    assert alerts == set(re.findall(r"- alertname: (\w+)", cases.read_text()))


@ONE_BUILD
def test_prometheus_scrapes_alerts_and_answers_the_dashboard(ipictl, database):
    quiet_db = shutil.copy(database, ipictl.folder / "quiet.db")
    # Only a daemon compares with /proc/interrupts.
    change(quiet_db, "UPDATE facts SET value = 'live' WHERE key = 'source'")
    with (
        private_bus(ipictl),
        daemon(ipictl, database),
        exporter(ipictl) as noisy,
        exporter(ipictl, f"--listen 0 --db {quiet_db}") as quiet,
        prometheus(ipictl.folder, [{"targets": [noisy, quiet]}], "1s", "500ms") as server,
    ):
        query = server.query

        def wait_for(expression):
            return eventually(lambda: query(expression), expression, 90)

        wait_for("count(count_over_time(ipid_cpu_ipis_total{cpu='2'}[5m]) >= 2) == 2")
        assert query("ALERTS{alertstate='firing'}") == []
        wait_for("count(ipid:host_ipis:increase5m) == 2")
        rollout = time.time()
        change(
            database,
            "UPDATE buckets SET hits = hits + 1, ipis = ipis + 1, stolen_ns = stolen_ns + 1000"
            " WHERE cpu IN (1, 2)",
        )
        (alert,) = wait_for("ALERTS{alertstate='firing'}")
        labels = [alert["metric"][key] for key in ("alertname", "instance", "cpu")]
        assert labels == ["IpidIsolatedCpuInterrupted", noisy, "2"]

        # One hit in the bin below 2^15 ns, and the longest is 20,001 ns.
        change(
            database,
            "INSERT INTO local_buckets SELECT span_usec, start_usec, cpu, sender, isolated, 1, 0,"
            " first_usec, first_usec, NULL, NULL, 20001, 20001, x'01a19c010f010000', 1"
            " FROM buckets WHERE cpu = 3 GROUP BY span_usec",
        )
        (alert,) = wait_for("ALERTS{alertstate='firing', alertname='IpidLongInterruption'}")
        assert [alert["metric"][key] for key in ("instance", "cpu")] == [noisy, "3"]

        change(database, "INSERT INTO losses SELECT end_usec, 0, start_usec, 9, 0 FROM coverage")

        def ask_panel(index):
            ago = f"{round(1000 * (time.time() - rollout))}ms"
            return query(dashboard_queries(__rate_interval="1m", rollout=ago)[index][1])

        for index, (title, _) in enumerate(dashboard_queries(__rate_interval="1m")):
            rows = eventually(partial(ask_panel, index), title, 90)
            if title.startswith("Worst hosts"):
                assert [row["metric"] for row in rows] == [{"instance": noisy}]
            if title.startswith("Causes new"):
                assert {row["metric"]["cause"]: row["value"][1] for row in rows}[
                    "membarrier"
                ] == "1"
