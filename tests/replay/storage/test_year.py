# SPDX-License-Identifier: GPL-2.0-or-later
"""Long histories through the real store: under the cap, with exact totals, in flat memory."""

import json
import subprocess

import pytest

from support.service import total
from vm import paths

pytestmark = pytest.mark.slow

END_USEC = 1_750_000_000 * 10**6
HZ = 1000


def simulate(bindir, *arguments):
    command = [bindir / "tests/year/ipid-simulate", *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.parametrize(
    ("cpus", "days", "senders", "cap_mib"),
    [
        (32, 35, 1, 1),
        (128, 1, 20, 1),
        pytest.param(128, 365, 20, 512, marks=pytest.mark.long),
        pytest.param(128, 365, 20, 32, marks=pytest.mark.long),
    ],
)
@pytest.mark.parametrize("bindir", [paths.BUILD], ids=["normal"])
def test_a_simulated_history(ipictl, bindir, cpus, days, senders, cap_mib):
    report = simulate(bindir, cpus, days, senders, cap_mib, ipictl.folder / "year.db", END_USEC)
    assert report["most_bytes"] <= cap_mib << 20
    assert report["rss_kib"] - report["early_rss_kib"] < 2048

    answer = ipictl.json("top --db year.db --by cpu")
    assert len(answer["rows"]) == cpus
    assert total(answer["rows"]) == report["hits"]
    assert total(answer["rows"], "stolen_ns") == report["stolen_ns"]
    assert total(ipictl.rows("cpus --db year.db"), "kernel_ipis") == report["hits"]
    assert answer["coverage"]["complete"]
    assert answer["coverage"]["observed_usec"] == days * 86400 * 10**6


@pytest.mark.parametrize(
    ("cpus", "days", "senders", "cap_mib"),
    [(4, 20, 3, 2), pytest.param(128, 365, 20, 512, marks=pytest.mark.long)],
)
@pytest.mark.parametrize("bindir", [paths.BUILD], ids=["normal"])
def test_ticks_fill_the_cap_and_the_ipis_keep_their_senders(
    ipictl, bindir, cpus, days, senders, cap_mib
):
    report = simulate(bindir, cpus, days, senders, cap_mib, ipictl.folder / "year.db", END_USEC, HZ)
    assert 0.65 * ((cap_mib << 20) - (320 << 10)) < report["most_bytes"] <= cap_mib << 20

    sent = ipictl.json("top --db year.db --by comm --limit 100")
    assert {row["comm"] for row in sent["rows"]} == {f"agent-{n}" for n in range(senders)}
    assert total(sent["rows"]) == report["hits"]
    assert total(sent["rows"], "stolen_ns") == report["stolen_ns"]
    assert sent["coverage"]["complete"]

    ticks = cpus * days * 86400 * HZ
    everything = ipictl.json("top --db year.db --all --by kind")
    hits = {row["kind"]: row["hits"] for row in everything["rows"]}
    assert hits == {"call": report["hits"], "tick": ticks, "softirq": ticks // 4}
    assert everything["coverage"]["complete"]
    noise = ipictl.rows("noise --db year.db")
    assert total(noise, "kernel_interrupts") == total(noise, "interrupts") == report["hits"] + ticks
