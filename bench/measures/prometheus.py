# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's Prometheus on loopback, with the shipped rules. The tests use it too."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from vm import paths

SHIPPED = paths.TOP / "data/prometheus"
START_S = 90


def programs() -> Path:
    """The folder with prometheus and promtool."""
    return Path(subprocess.check_output([paths.TOP / "tools/fetch-prometheus"], text=True).strip())


def dashboard_queries(**variables: str) -> list[tuple[str, str]]:
    """Each with its panel's title. A variable that is not given has the dashboard's default."""
    dashboard = json.loads((SHIPPED / "grafana-dashboard.json").read_text())
    defaults = {
        each["name"]: each.get("allValue", each["current"]["value"])
        for each in dashboard["templating"]["list"]
        if "current" in each
    }
    values = defaults | variables
    return [
        (panel["title"], re.sub(r"\$(\w+)", lambda name: values[name[1]], target["expr"]))
        for panel in dashboard["panels"]
        for target in panel["targets"]
    ]


def request(address: str, path: str = "/metrics", method: str = "GET") -> tuple[int, str]:
    with closing(HTTPConnection(address, timeout=150)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


@dataclass(frozen=True)
class Server:
    address: str
    pid: int
    log: Path

    def query(self, expression: str) -> Any:
        status, text = request(self.address, "/api/v1/query?" + urlencode({"query": expression}))
        if status != 200:
            raise RuntimeError(f"{expression}: {text}")
        return json.loads(text)["data"]["result"]


def await_address(log: Path) -> str:
    deadline = time.monotonic() + START_S
    while time.monotonic() < deadline:
        text = log.read_text()
        found = re.search(r'"Listening on" address=(\S+)', text)
        if found and "Server is ready" in text:
            return found[1]
        time.sleep(0.2)
    raise TimeoutError(f"Prometheus has not started within {START_S} s: {log.read_text()}")


@contextmanager
def prometheus(
    folder: Path, targets: list[Any], scrape: str, rules: str, dropped: str = ""
) -> Iterator[Server]:
    """`targets` are its static_configs, `scrape` and `rules` intervals, and `dropped` metrics."""
    drop = [{"source_labels": ["__name__"], "regex": dropped, "action": "drop"}] if dropped else []
    job = {"job_name": "ipid", "static_configs": targets, "metric_relabel_configs": drop}
    config = {
        "global": {"scrape_interval": scrape, "evaluation_interval": rules},
        "rule_files": [str(SHIPPED / "ipid.rules.yml")],
        "scrape_configs": [job],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    command = [
        str(programs() / "prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        "--web.listen-address=127.0.0.1:0",
    ]
    log = folder / "prometheus.log"
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stderr=output) as process:
        try:
            yield Server(await_address(log), process.pid, log)
        finally:
            process.kill()
