# SPDX-License-Identifier: GPL-2.0-or-later
"""Samples, and the rows of the table."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


class WrongCountError(Exception):
    """A contestant that does not get the workload's count has no time worth giving."""


def expect_count(what: str, found: int, expected: int) -> None:
    if found != expected:
        raise WrongCountError(f"{what}: counted {found}, not {expected}")


def in_turns(rounds: int, runs: Mapping[str, Callable[[], Result]]) -> dict[str, list[Result]]:
    """Interleaved, so that a slow spell of the machine falls on all alike."""
    results: dict[str, list[Result]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            results[name].append(run())
    return results


def ratios(over: Sequence[float], under: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(over, under, strict=True)]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(samples: Sequence[float], unit: str = "", scale: float = 1) -> str:
    """The median, then the least and the most."""
    picks = (min(samples), statistics.median(samples), max(samples))
    low, middle, high = (number(pick * scale) for pick in picks)
    return f"{middle}{unit}" + (f" ({low} to {high})" if low != high else "")


@dataclass(frozen=True)
class Row:
    measure: str
    ipid: str
    peer: str = ""
    ratio: str = ""

    def line(self) -> str:
        return f"| {' | '.join(vars(self).values())} |"


HEADING = Row("Measure", "ipid", "Peer", "Ratio").line() + "\n" + "|---" * 4 + "|"
