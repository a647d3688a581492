# SPDX-License-Identifier: GPL-2.0-or-later
"""What ipictl qualify refuses before it takes a CPU. tests/guest/verbs/test_qualify.py runs it."""

import pytest

from support.service import assert_one_line_error


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--cpu 1", ["--duration"]),
        ("--duration 1s", ["--cpu"]),
        ("--cpu 1 --duration 5", ["--duration", "unit"]),
        ("--cpu 1 --duration 31d", ["30 days"]),
        ("--cpu 1 --duration 1s --threshold 0", ["--threshold"]),
        ("--cpu 1 --duration 1s --max-single 10ns", ["200 ns", "--max-single"]),
        ("--cpu 1 --duration 1s --threshold 1ms --max-single 1us", ["--threshold", "--max-single"]),
        ("--cpu 1 --duration 1s --max-hits 1", ["--max-hits"]),
        ("--cpu 1 --duration 1s --output no/such/folder.html", ["no/such/folder.html"]),
        ("--cpu 1 --duration 1s --output - --json", ["standard output"]),
    ],
)
def test_wrong_usage_is_no_verdict(ipictl, options, words):
    assert_one_line_error(ipictl.run(f"qualify {options}"), *words, status=3)
