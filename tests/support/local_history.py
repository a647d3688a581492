# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns a replay of full.dat into a live daemon's database, and adds local hits to it by SQL."""

import json
import sqlite3
from contextlib import closing

SPANS = [10**6, 60 * 10**6, 3600 * 10**6, 86400 * 10**6]
# Inside the capture, which lasts from 447.24 s to 448.67 s.
FIRST_USEC, LAST_USEC = 447_300_000, 447_900_000
LOCAL_FEATURES = ["timers", "irqs", "softirqs", "nmis", "preemptions"]


class LocalHistory:
    """CPUs 2-3 are isolated, their local hits are recorded, and every feature is on."""

    def __init__(self, path):
        self.path = path
        self.run("UPDATE facts SET value = 'live' WHERE key = 'source'")
        self.run("DELETE FROM local_buckets")
        self.run("DELETE FROM events WHERE local")
        self.record("2-3")

    def run(self, sql, *values):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute(sql, values).fetchall()

    def name(self, text):
        if text is None:
            return 0
        self.run("INSERT OR IGNORE INTO names (text) VALUES (?)", str(text))
        return self.run("SELECT id FROM names WHERE text = ?", str(text))[0][0]

    def insert(self, table, **row):
        marks = ", ".join("?" * len(row))
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
        self.run(sql, *row.values())

    def record(self, cpus, off=(), cause="Noise=no"):
        [(text,)] = self.run("SELECT DISTINCT text FROM names JOIN coverage ON id = features")
        features = {name: {"available": True} for name in json.loads(text)}
        features |= {name: {"available": False, "reason": f"{cause}: unseen"} for name in off}
        self.run(
            "UPDATE coverage SET noise = ?, features = ?", cpus, self.name(json.dumps(features))
        )

    def describe_cause(self, cause, **entry):
        [(text,)] = self.run("SELECT value FROM facts WHERE key = 'causes'")
        entry = {"step": cause, "explanation": "Because.", "remedy": "None.", "local": True} | entry
        catalogue = json.loads(text) | {cause: entry}
        self.run("UPDATE facts SET value = ? WHERE key = 'causes'", json.dumps(catalogue))

    def add_sender(self, fields):
        columns = [row[1] for row in self.run("PRAGMA table_info(senders)")]
        row = {column: self.name(fields.get(column)) for column in columns if column != "id"}
        self.insert("senders", **row)
        return self.run("SELECT max(id) FROM senders")[0][0]

    def add(self, cpu, hits, each_ns, tid=None, table="local_buckets", **fields):
        """One of the hits is also kept singly."""
        sender = self.add_sender({"victim": "trader"} | fields)
        row = {"cpu": cpu, "sender": sender, "isolated": cpu >= 2, "pid": tid, "tid": tid}
        is_interrupt = fields["kind"] in ("tick", "timer", "irq", "nmi")
        for span in SPANS:
            self.insert(
                table,
                **row,
                span_usec=span,
                start_usec=FIRST_USEC - FIRST_USEC % span,
                hits=hits,
                ipis=0,
                interrupts=hits * is_interrupt,
                first_usec=FIRST_USEC,
                last_usec=LAST_USEC,
                stolen_ns=hits * each_ns,
                max_ns=each_ns,
            )
        single = {"time_ns": FIRST_USEC * 1000, "sender_cpu": cpu, "ipi": 0, "stolen_ns": each_ns}
        self.insert("events", **row, **single, local=table == "local_buckets")

    def kernel_counted(self, cpu, interrupts, ipis=0):
        for span in SPANS:
            start = FIRST_USEC if span == SPANS[0] else FIRST_USEC - FIRST_USEC % span
            self.run(
                "INSERT INTO local_interrupts VALUES (?, ?, ?, ?)", span, start, cpu, interrupts
            )
            self.run("INSERT INTO interrupts VALUES (?, ?, ?, ?)", span, start, cpu, ipis)

    def lose(self, cpu, events=0, interrupts=0):
        values = LAST_USEC, cpu, FIRST_USEC, events, interrupts
        self.run("INSERT INTO local_losses VALUES (?, ?, ?, ?, ?)", *values)

    def add_usual(self):
        """CPU 3 gets 1,000 ticks, 200 IRQs, 30 softirqs and 100 preemptions, and CPU 2 7 timers."""
        self.describe_cause("tick-runnable", step="tick")
        self.describe_cause("stray-task", step="stray task")
        self.describe_cause("device-irq")
        backup = {"comm": "backup", "unit": "backup.service"}
        self.add(3, 1000, 2000, kind="tick", function="tick", cause="tick-runnable", **backup)
        self.add(
            3, 100, 4 * 10**6, 77, kind="preempt", function="preempt", cause="stray-task", **backup
        )
        irq = {"comm": "[hardirq]", "function": "eth0-TxRx-3", "irq": 61}
        self.add(3, 200, 8000, kind="irq", cause="device-irq", **irq)
        net = {"comm": "[softirq]", "function": "NET_RX", "via": "eth0-TxRx-3"}
        self.add(3, 30, 5000, kind="softirq", cause="softirq-net-rx", **net)
        self.add(2, 7, 10**6, kind="timer", function="odd_callback", cause="unknown")
