# SPDX-License-Identifier: GPL-2.0-or-later
"""ipictl noise, and why for local hits."""

import csv
import json
import shlex

import pytest

from support.bus_host import hosting
from support.history import select
from support.local_history import LOCAL_FEATURES
from support.private_bus import private_bus

AGREES = "Every interrupt that the kernel counted is here."


@pytest.fixture
def history(local_history):
    local_history.add_usual()
    local_history.kernel_counted(3, 1200, ipis=sent(local_history, 3, "ipis"))
    local_history.kernel_counted(2, 7, ipis=sent(local_history, 2, "ipis"))
    local_history.kernel_counted(0, 400)
    return local_history


def sent(history, cpu, column, condition="1"):
    sql = f"SELECT sum({column}) FROM hits_per_day WHERE cpu = {cpu} AND {condition}"
    return select(history.path, sql)[0][0]


def table(ipictl, options):
    heading, *lines, last = ipictl.text(f"noise --db db {options}").splitlines()
    return heading.split(), [[c.strip() for c in line.split("  ") if c] for line in lines], last


def test_a_row_sums_its_cpu_by_kind(ipictl, history):
    (row,) = ipictl.rows("noise --db db --cpu 3")
    assert list(row)[:6] == [
        "cpu",
        "interrupts",
        "kernel_interrupts",
        "stolen_ns",
        "max_ns",
        "kinds",
    ]
    assert row["interrupts"] == row["kernel_interrupts"] == 1200 + sent(history, 3, "ipis")
    assert row["stolen_ns"] == 403_750_000 + sent(history, 3, "stolen_ns")
    assert row["max_ns"] == 4_000_000
    assert row["kinds"]["irq"] == {"hits": 200, "stolen_ns": 1_600_000, "max_ns": 8000}
    assert row["kinds"]["nmi"] == {"hits": 0, "stolen_ns": 0, "max_ns": 0}
    assert row["kinds"]["call"]["hits"] == sent(history, 3, "hits", "kind = 'call'")
    assert sum(kind["stolen_ns"] for kind in row["kinds"].values()) == row["stolen_ns"]
    (record,) = csv.DictReader(ipictl.text("noise --db db --cpu 3 --csv").splitlines())
    assert list(record) == list(row)
    assert json.loads(record["kinds"]) == row["kinds"]


def test_the_table(ipictl, history):
    headings, (two, three), last = table(ipictl, "--isolated")
    assert " ".join(headings) == (
        "CPU TASK INTERRUPTS STOLEN MAX IPI WORK TICK TIMER IRQ SOFTIRQ PREEMPT MOSTLY"
    )
    ipis, work = (sent(history, 3, "hits", f"kind {is_} 'work'") for is_ in ("!=", "="))
    assert three[:2] == ["3", "trader"]
    assert three[5:-1] == [str(n) for n in (ipis, work, 1000, 0, 200, 30, 100)]
    assert (two[-1], three[-1]) == ("odd_callback: unknown", "backup (backup.service): stray-task")
    assert last.endswith(
        f"CPUs 2-3. {AGREES} `ipictl why --all --cpu 3 --db db` says what to change."
    )
    history.add(2, 4, 10**7, kind="nmi", comm="[nmi]", function="perf_handler", cause="nmi-perf")
    headings, (two, _), _ = table(ipictl, "--isolated")
    assert (two[headings.index("NMI")], two[-1]) == ("4", "perf_handler: nmi-perf")


def test_a_higher_count_of_the_kernel_with_nothing_untraced_is_explained(ipictl, history):
    history.run("UPDATE local_interrupts SET kernel_interrupts = 1500 WHERE cpu = 3")
    headings, _, last = table(ipictl, "--cpu 3")
    assert "KERNEL" in headings
    assert "can reach back before the window" in last


def test_what_was_not_recorded_is_unknown(ipictl, history):
    history.record("", off=LOCAL_FEATURES, cause="Cost=no")
    headings, (zero,), last = table(ipictl, "--cpu 0")
    assert zero[headings.index("TICK") : -1] == ["-"] * 5
    assert zero[headings.index("KERNEL")] == "400"
    assert all(words in last for words in ("Incomplete", "400 more interrupts", "Cost=no"))
    (quiet,) = ipictl.rows("noise --db db --cpu 0 --comm nobody")
    assert (quiet["interrupts"], quiet["stolen_ns"], quiet["kinds"]["tick"]["hits"]) == (None,) * 3
    assert quiet["kinds"]["call"]["hits"] == 0


@pytest.mark.parametrize(
    "script",
    [
        "INSERT INTO local_losses VALUES (447900000, 3, 447300000, 0, 1)",
        "INSERT INTO local_losses VALUES (447900000, 3, 447300000, 1, 0)",
        "INSERT INTO losses VALUES (447900000, 3, 447300000, 0, 1)",
        "UPDATE local_interrupts SET kernel_interrupts = 9000",
        "UPDATE coverage SET noise = '3'",
        "UPDATE coverage SET noise = NULL",
        "UPDATE facts SET value = 'capture' WHERE key = 'source'",
    ],
)
def test_it_claims_agreement_only_if_all_agree(ipictl, history, script):
    assert AGREES in table(ipictl, "--isolated")[2]
    assert AGREES not in table(ipictl, "--isolated --kind tick")[2]
    history.run(script)
    assert AGREES not in table(ipictl, "--isolated")[2]


def test_an_unwatched_cpu_has_a_row_of_unknowns(ipictl, history):
    history.run("UPDATE coverage SET watched = '1-3'")
    history.run("DELETE FROM buckets WHERE cpu = 0")
    assert [row["cpu"] for row in ipictl.rows("noise --db db")] == [1, 2, 3]
    assert table(ipictl, "--cpu 0")[1] == [["0", *"-" * 12]]


def test_the_bus_gives_what_the_file_does(ipictl, history):
    window = "--since @447.24 --until @448.66"
    with private_bus(ipictl, ""), hosting(ipictl):
        for question in (
            "noise",
            "top --cpu 0",
            "events --kind irq",
            "why --cause device-irq,unknown",
        ):
            asked = f"{question} {window}"
            assert ipictl.json(asked) == ipictl.json(f"{asked} --db db")
            assert ipictl.run(f"{asked} --csv") == ipictl.run(f"{asked} --csv --db db")


def why(ipictl, options=""):
    return {row["cause"]: row for row in ipictl.rows(f"why --db db --all {options}")}


def test_chains(ipictl, history):
    history.add(2, 1, 9, kind="tick", function="tick", cause="tick-perf")
    history.add(2, 1, 9, kind="nmi", comm="[nmi]", function="perf_handler", cause="nmi-perf")
    history.add(2, 1, 9, kind="timer", comm="app", function="hrtimer_wakeup", cause="sleep")
    history.add(2, 1, 9, kind="preempt", comm="irq/61-eth0", irq=61, cause="irq-thread")
    history.describe_cause("tick-perf", step="tick")
    history.describe_cause("irq-thread", step="IRQ thread")
    call = {"table": "buckets", "kind": "call", "via": "poll_fn"}
    history.add(2, 1, 9, **call, comm="[softirq]", context="softirq", cause="by-timer")
    history.add(2, 1, 9, **call, comm="app", context="task", cause="by-work")
    expected = {
        "stray-task": "backup (backup.service) → stray task → CPU 3",
        "device-irq": "IRQ 61 eth0-TxRx-3 → CPU 3",
        "softirq-net-rx": "eth0-TxRx-3 → NET_RX softirq → CPU 3",
        "tick-runnable": "backup (backup.service) → tick → CPU 3",
        "tick-perf": "tick → CPU 2",
        "nmi-perf": "NMI perf_handler → CPU 2",
        "sleep": "app → timer hrtimer_wakeup → CPU 2",
        "irq-thread": "IRQ 61 → irq/61-eth0 → IRQ thread → CPU 2",
        "by-timer": "[softirq] → poll_fn → by-timer → CPU 2",
        "by-work": "app → work item poll_fn → by-work → CPU 2",
    }
    rows = why(ipictl)
    assert {cause: rows[cause]["chain"] for cause in expected} == expected


def test_each_irq_is_a_sender_and_the_largest_fills_the_remedy(ipictl, history):
    history.add(
        2, 5, 9, kind="irq", comm="[hardirq]", function="nvme0q1", irq=7, cause="device-irq"
    )
    path = "/proc/irq/{irq}/smp_affinity_list"
    history.describe_cause("device-irq", remedy=f"echo {{housekeeping}} >{path}", settings=[path])
    row = why(ipictl)["device-irq"]
    assert [(sender["irq"], sender["hits"]) for sender in row["senders"]] == [(61, 200), (7, 5)]
    assert row["remedy"] == "echo 0-1 >/proc/irq/61/smp_affinity_list"
    assert [setting["file"] for setting in row["settings"]] == ["/proc/irq/61/smp_affinity_list"]
    text = ipictl.text("why --db db --cause device-irq")
    assert "nvme0q1 (IRQ 7): 5 hits" in text
    assert "Stack" not in text


@pytest.mark.parametrize(
    ("unit", "tid", "words"),
    [
        ("a.service", 9, ["9", "a.service"]),
        ("x'; reboot {tid} $(id)\\x2d.scope", 9, ["9", "x'; reboot {tid} $(id)\\x2d.scope"]),
        ("--now.service", 9, ["9", "UNIT"]),
        ("[other]", None, ["TID", "UNIT"]),
        (None, None, ["TID", "UNIT"]),
    ],
)
def test_a_remedy_is_safe_to_paste(ipictl, history, unit, tid, words):
    history.add(1, 1, 9, tid, kind="preempt", comm="job", unit=unit, cause="odd")
    remedy = "{tid} {unit} {cpu} {housekeeping} {irq} {other} {"
    history.describe_cause("odd", remedy=remedy, settings=["/proc/irq/{irq}/spurious"])
    row = why(ipictl)["odd"]
    assert shlex.split(row["remedy"]) == [*words, "1", "0", "IRQ", "{other}", "{"]
    assert row["settings"] == []
