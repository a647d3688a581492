# SPDX-License-Identifier: GPL-2.0-or-later
"""Waiting for something that happens in its own time."""

import time


def eventually(probe, what, seconds=20):
    """Returns probe()'s first true result. The last try starts before the deadline."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if result := probe():
            return result
        time.sleep(0.2)
    raise AssertionError(f"not within {seconds} s: {what}")
