# SPDX-License-Identifier: GPL-2.0-or-later
"""Long histories through the real store: under the cap, with exact totals, in flat memory."""

import json
import subprocess

import pytest

from support.service import total
from vm import paths

pytestmark = pytest.mark.slow

END_USEC = 1_750_000_000 * 10**6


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
    arguments = [cpus, days, senders, cap_mib, ipictl.folder / "year.db", END_USEC]
    command = [bindir / "tests/year/ipid-simulate", *map(str, arguments)]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert report["most_bytes"] <= cap_mib << 20
    assert report["rss_kib"] - report["early_rss_kib"] < 2048

    answer = ipictl.json("top --db year.db --by cpu")
    assert len(answer["rows"]) == cpus
    assert total(answer["rows"]) == report["hits"]
    assert total(answer["rows"], "stolen_ns") == report["stolen_ns"]
    assert total(ipictl.rows("cpus --db year.db"), "kernel_ipis") == report["hits"]
    assert answer["coverage"]["complete"]
    assert answer["coverage"]["observed_usec"] == days * 86400 * 10**6
