# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmarks' made-up captures, small: wider and more crowded than a guest can record."""

import json
import subprocess

import pytest

from measures.process import stored_hits
from measures.streams import Stream
from support.service import total


@pytest.mark.slow
@pytest.mark.parametrize(
    "stream",
    [
        pytest.param(Stream(3, targets=255, period_ns=10**9), id="256-cpus"),
        pytest.param(Stream(900, senders=300, stacks=True), id="300-senders"),
    ],
)
def test_a_replay_and_the_live_path_count_every_hit(ipictl, bindir, stream):
    stream.write(capture := ipictl.folder / "made.dat")
    rows = ipictl.rows(f"top --from {capture} --by cpu,comm")
    assert len(rows) == stream.targets * stream.senders
    assert total(rows) == total(rows, "ipis") == stream.hits
    assert all(row["stolen_ns"] for row in rows)

    command = [bindir / "bench/ipid-feed", capture, ipictl.folder / "fed.db"]
    assert json.loads(subprocess.check_output(command))["events"] == stream.events
    assert stored_hits(ipictl.folder / "fed.db") == stream.hits
