# SPDX-License-Identifier: GPL-2.0-or-later
"""What a real Prometheus needs for fleets of several sizes, scraped once a minute."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from .exporters import WORST_HOST, Host, Template, exporters, real_exposition
from .process import run
from .prometheus import Server, dashboard_queries, programs, prometheus, request
from .report import Row, expect_count, number

# What is kept: the metrics that are dropped for it, and the numbers of hosts.
CASES = {
    "everything": ("", (30, 60, 120)),
    "causes": ("ipid_(hits|ipis|stolen_seconds|interrupted_seconds)_total", (30, 120)),
    "sums": ("ipid_(hits|ipis|stolen_seconds|interruptions|interrupted_seconds)_total", (120, 480)),
}
# The rules look back 5 minutes, and a host's first scrape can take one.
WARM_UP_S, MEASURED_S = 390, 120
FLEET_RULES = re.compile(r"ipid:(host|cause)_")
BLOCK_HOSTS, BLOCK_MINUTES = 10, 120


def own_metric(text: str, name: str) -> list[float]:
    return [float(value) for value in re.findall(rf"(?m)^{name}(?:{{.*}})? (\S+)$", text)]


def timed_queries(server: Server) -> tuple[float, float]:
    """The slowest query of the fleet view, and of the other panels, each for one moment."""
    slowest = {True: 0.0, False: 0.0}
    for _, expression in dashboard_queries(__rate_interval="4m", rollout="2m"):
        start = time.monotonic()
        server.query(expression)
        is_fleet = bool(FLEET_RULES.search(expression))
        slowest[is_fleet] = max(slowest[is_fleet], time.monotonic() - start)
    return slowest[True], slowest[False]


def check_answers(server: Server, size: int, template: Template) -> None:
    def value(expression: str) -> int:
        return int(server.query(expression)[0]["value"][1])

    expect_count("hosts that answer", value("sum(up)"), size)
    expect_count("series", value("sum(scrape_samples_scraped)"), size * template.n_series)
    expect_count("hosts with rules", value("count(ipid:host_ipis:increase5m)"), size)
    worst = "topk(1, ipid:host_interrupted_seconds:max_rate5m)"
    expect_count(
        "the worst", value(f"count({worst} and up{{instance='trade-{WORST_HOST}:9742'}})"), 1
    )


def describe(server: Server, title: str, before: str, after: str) -> Row:
    def each_second(name: str) -> float:
        return (sum(own_metric(after, name)) - sum(own_metric(before, name))) / MEASURED_S

    missed = sum(own_metric(after, "prometheus_rule_group_iterations_missed_total"))
    failures = re.findall(r'Evaluating rule failed.* err=(".*")', server.log.read_text())
    (series,) = own_metric(after, "prometheus_tsdb_head_series")
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
    rules_s = max(own_metric(after, "prometheus_rule_group_last_duration_seconds"))
    fleet_s, other_s = timed_queries(server)
    figures = [
        f"{series:,.0f} series",
        f"{each_second('prometheus_tsdb_head_samples_appended_total'):,.0f} samples a second",
        f"{number(int(peak_kib) / 1024)} MiB",
        f"{number(each_second('process_cpu_seconds_total'))} cores",
        f"slowest group of rules {number(rules_s)} s",
        f"slowest query {number(fleet_s * 1000)} ms in the fleet view",
        f"{number(other_s * 1000)} ms elsewhere",
    ]
    if missed or failures:
        figures.append(f"OVERLOADED: {missed:.0f} rounds of rules missed, errors {set(failures)}")
    return Row(title, ", ".join(figures))


def measure_servers(folder: Path, template: Template) -> Iterator[Row]:
    """All at once, as most of the time is waiting."""
    with ExitStack() as stack:
        servers = {}
        for case, (dropped, sizes) in CASES.items():
            for size in sizes:
                (home := folder / f"{case}-{size}").mkdir()
                targets = stack.enter_context(exporters(template, size))
                started = prometheus(home, targets, "1m", "1m", dropped)
                servers[case, size] = stack.enter_context(started)
        time.sleep(WARM_UP_S)
        before = {key: request(server.address)[1] for key, server in servers.items()}
        time.sleep(MEASURED_S)
        after = {key: request(server.address)[1] for key, server in servers.items()}
        for (case, size), server in servers.items():
            check_answers(server, size, template)
            title = f"Prometheus, {case} of {size} hosts"
            yield describe(server, title, before[case, size], after[case, size])


def measure_block(folder: Path, template: Template) -> Row:
    """A server writes its first block after three hours, so promtool makes one."""
    series: dict[str, list[str]] = {}
    for host_number in range(BLOCK_HOSTS):
        host, own = Host(template, host_number), f'instance="trade-{host_number}:9742",job="ipid"'
        for minute in range(BLOCK_MINUTES):
            for name, labels, value in re.findall(r"(?m)^(\w+)(?:{(.*)})? (\S+)$", host.scrape()):
                key = f"{name}{{{labels},{own}}}" if labels else f"{name}{{{own}}}"
                series.setdefault(key, []).append(f"{value} {7200 * 243_000 + 60 * minute}")
    text, blocks = folder / "samples.txt", folder / "blocks"
    with text.open("w") as file:
        for key, samples in series.items():
            file.writelines(f"{key} {sample}\n" for sample in samples)
        file.write("# EOF\n")
    run(programs() / "promtool", "tsdb", "create-blocks-from", "openmetrics", text, blocks)
    n_samples = len(series) * BLOCK_MINUTES
    total, index = (
        sum(path.stat().st_size for path in blocks.rglob(glob) if path.is_file())
        for glob in ("*", "index")
    )
    return Row(
        f"A block of {BLOCK_MINUTES} minutes of {BLOCK_HOSTS} hosts",
        f"{number(total / n_samples)} bytes a sample, {number(index / n_samples)} of them index",
    )


def measure(folder: Path) -> Iterator[Row]:
    template = Template(real_exposition(folder))
    yield Row("The exporter of one host", f"{template.n_series:,} series")
    yield measure_block(folder, template)
    yield from measure_servers(folder, template)
