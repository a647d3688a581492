# SPDX-License-Identifier: GPL-2.0-or-later
"""Made-up hosts for Prometheus to scrape: the real exporter's series, with counts that move."""

import random
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from vm import paths

from .process import run

CPUS, WATCHED = 64, 16
# With the tick and its softirq, a CPU has 10 sent and 10 local combinations.
SENT, STRAY = 10, 8
MODEL = f"""
    ATTACH '{{capture}}' AS capture;
    INSERT INTO facts SELECT * FROM capture.facts WHERE key = 'status';
    UPDATE facts SET value = json_set(replace(value, 'false', 'true'), '$.watched_cpus',
        '0-{WATCHED - 1}', '$.isolated_cpus', '0-{WATCHED - 1}', '$.noise_cpus', '0-{WATCHED - 1}')
        WHERE key = 'status';
    WITH RECURSIVE n(cpu) AS
        (SELECT {WATCHED} UNION ALL SELECT cpu + 1 FROM n LIMIT {CPUS - WATCHED})
        INSERT INTO cpus SELECT cpu, 1, 0, 0, '' FROM n;
    CREATE TEMP VIEW agents AS SELECT id FROM sender_names WHERE unit GLOB 'agent-*';
    CREATE TEMP VIEW strays AS SELECT id FROM agents ORDER BY id DESC LIMIT {STRAY};
    UPDATE senders SET cause = function WHERE id IN agents;
    INSERT INTO names (text) VALUES ('preempt');
    UPDATE senders SET kind = (SELECT id FROM names WHERE text = 'preempt') WHERE id IN strays;
    INSERT INTO local_buckets SELECT * FROM buckets WHERE sender IN strays;
    DELETE FROM buckets WHERE sender IN strays;
"""
# Two sent and two local combinations of each CPU are active. Each hit takes 2 to 5 us.
MOVING = re.compile(
    r'ipid_(cpu_\w+_total|kernel_interrupts_total|\w+_seconds_(sum|count)){|.*le="(?![12]e-06")'
    r'|.*(unit="agent-[01]\.|kind="(tick|softirq)")'
)
# The one whose hits take longest.
WORST_HOST = 7


def real_exposition(folder: Path) -> str:
    model, capture = folder / "model.db", folder / "capture.db"
    sizes = map(str, (WATCHED, 1, SENT + STRAY, 512, model, 1_750_000_000 * 10**6, 4))
    run(paths.BUILD / "tests/year/ipid-simulate", *sizes)
    recorded = paths.TOP / "tests/replay/captures/full.dat"
    run(paths.BUILD / "ipid", "--from", recorded, "--db", capture)
    with closing(sqlite3.connect(model)) as db:
        db.executescript(MODEL.format(capture=capture))
    return run(paths.BUILD / "ipictl", "metrics", "--db", model).stdout


class Template:
    """The text with a field for each value that moves: a CPU's count, or its time."""

    def __init__(self, exposition: str) -> None:
        lines = exposition.replace("{", "{{").replace("}", "}}").splitlines()
        self.n_series = sum(not line.startswith("#") for line in lines)
        for index, line in enumerate(lines):
            series, cpu = line.rpartition(" ")[0], re.search(r'cpu="(\d+)"', line)
            if cpu and MOVING.match(line):
                is_time = re.match(r"\w+_seconds_(total|sum)", line) is not None
                lines[index] = f"{series} {{{2 * int(cpu[1]) + is_time}}}"
            elif 'le="' in line:
                lines[index] = f"{series} 0"
        self.text = "\n".join(lines) + "\n"


class Host:
    def __init__(self, template: Template, number: int) -> None:
        self.template, self.random = template, random.Random(number)
        self.hit_ns = 4000 if number == WORST_HOST else 2000
        self.counts, self.times_ns = [0] * WATCHED, [0] * WATCHED

    def scrape(self) -> str:
        values = []
        for cpu in range(WATCHED):
            hits = self.random.randint(100, 200)
            self.counts[cpu] += hits
            self.times_ns[cpu] += hits * self.hit_ns + self.random.getrandbits(14)
            values += [str(self.counts[cpu]), f"{self.times_ns[cpu] / 1e9:.9f}"]
        return self.template.text.format(*values)


@contextmanager
def exporters(template: Template, count: int) -> Iterator[list[dict[str, object]]]:
    """Serves them all on one port, and yields Prometheus's static_configs."""
    hosts = [Host(template, number) for number in range(count)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = hosts[int(self.path[1:])].scrape().encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield [
                {
                    "targets": [f"127.0.0.1:{server.server_port}"],
                    "labels": {"instance": f"trade-{n}:9742", "__metrics_path__": f"/{n}"},
                }
                for n in range(count)
            ]
        finally:
            server.shutdown()
