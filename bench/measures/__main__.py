# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the parts that were asked for, and prints each row as it is ready."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from . import copies, exits, fleet, groups, idle, overhead, queries, replay, sizing, storm, ticks
from .report import HEADING, Row


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("--capture", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("parts", nargs="*", metavar="PART")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds is at least 1")
    if options.capture and not options.capture.is_file():
        parser.error(f"--capture: there is no file {options.capture}")

    with tempfile.TemporaryDirectory() as folder:
        parts: dict[str, Callable[[], Iterator[Row]]] = {
            "replay": lambda: replay.measure(Path(folder), options.rounds, options.capture),
            "ticks": lambda: ticks.measure(Path(folder), options.rounds),
            "queries": lambda: queries.measure(options.rounds),
            "groups": lambda: groups.measure(Path(folder), options.rounds),
            "fleet": lambda: fleet.measure(Path(folder), options.rounds),
            "sizing": lambda: sizing.measure(Path(folder)),
            "storm": storm.measure,
            "overhead": lambda: overhead.measure(options.rounds),
            "osnoise": lambda: overhead.measure_beside_rtla(options.rounds),
            "copies": lambda: copies.measure(options.rounds),
            "exits": lambda: exits.measure(options.rounds),
            "idle": idle.measure,
        }
        if unknown := set(options.parts) - set(parts):
            parser.error(f"there is no part {min(unknown)}; choose from {', '.join(parts)}")
        print(HEADING)
        for name in options.parts or parts:
            for row in parts[name]():
                print(row.line(), flush=True)
    return 0


sys.exit(main())
