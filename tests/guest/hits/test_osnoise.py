# SPDX-License-Identifier: GPL-2.0-or-later
"""While rtla runs the osnoise tracer, hits get its figure, and rtla loses nothing to ipid."""

import time
from contextlib import contextmanager

import pytest

from support.foreground import foreground
from support.rules import bus_rules, journal_alerts, stored_alerts
from support.service import pick
from support.waiting import eventually

pytestmark = [pytest.mark.machines("6.12-rt"), pytest.mark.sources("bpf", "tracefs")]

COUNT = 20
COLUMNS = ("cpu", "periods", "runtime", "noise", "available", "max_noise", "max_single")
COLUMNS += ("hw", "nmi", "irq", "softirq", "thread")


@contextmanager
def rtla(guest, folder, cpu):
    """Yields a dictionary that afterwards holds the CPU's row of `rtla osnoise top`."""
    row = {}
    guest.run(f"mkdir {folder}")
    with foreground(guest, folder, f"rtla osnoise top -q -c {cpu} >table") as tool:
        try:
            running = f"cat {folder}/stderr; pgrep -x osnoise/{cpu}"
            thread = eventually(lambda: guest.run(running, check=False).stdout, "the tracer")
            assert thread.strip().isdigit(), thread
            time.sleep(1)
            yield row
            # A period lasts a second, and only whole ones reach the table.
            time.sleep(2)
        finally:
            guest.run(f"kill -INT {tool.pid}", check=False)
        assert tool.wait() == (0, "")
    table = guest.run(f"cat {folder}/table").stdout
    (cells,) = (line.split() for line in table.splitlines() if line.split()[:1] == [str(cpu)])
    row.update(zip(COLUMNS, (float(cell.lstrip("#")) for cell in cells), strict=True))


def test_known_ipis_get_the_tracers_figure(ipid, kernel, guest, scratch, cpu):
    rules = {
        "noise-low": {"OSNoise": "20ns", "Comm": "noisy"},
        "noise-high": {"OSNoise": "1min", "Comm": "noisy"},
    }
    with bus_rules(ipid, **rules):
        kernel.send("msr", COUNT, cpu=cpu, name="noisy")
        assert pick(ipid.ask("events --comm noisy")["rows"], "osnoise_ns") == [(None,)] * COUNT
        assert stored_alerts(ipid, "'noise-*'") == []

        with rtla(guest, f"{scratch}/rtla", cpu) as table:
            window = ipid.from_now()
            pid = kernel.send("msr", COUNT, cpu=cpu, name="noisy")
        alerts = stored_alerts(ipid, "'noise-*'")

    noise = [row["osnoise_ns"] for row in ipid.ask(f"events --comm noisy {window}")["rows"]]
    assert [ns is not None and ns > 0 for ns in noise] == [True] * COUNT
    assert sum(noise) <= table["noise"] * 1000
    assert pick(alerts, "rule", "condition", "osnoise_ns") == [("noise-low", "osnoise", noise[0])]

    entry = journal_alerts(ipid, "noise-low")[0]
    assert (entry["IPID_PID"], entry["IPID_OSNOISE_NS"]) == (str(pid), str(noise[0]))
    for fact in ("osnoise: ", f"on CPU {cpu} from noisy", "__rdmsr_safe_on_cpu"):
        assert fact in entry["MESSAGE"]


@pytest.mark.long
def test_rtlas_table_is_as_full_as_without_ipid(stopped_ipid, kernel, guest, scratch, cpu):
    for folder in ("without", "with"):
        if folder == "with":
            stopped_ipid.systemctl("start")
        with rtla(guest, f"{scratch}/{folder}", cpu) as table:
            kernel.send("msr", COUNT, cpu=cpu, name=f"rtla-{folder}")

        assert table["periods"] >= 2, (folder, table)
        assert table["runtime"] >= table["periods"] * 10**6, (folder, table)
        assert table["irq"] >= COUNT, (folder, table)
        assert table["noise"] >= table["max_noise"] >= table["max_single"] > 0, (folder, table)
