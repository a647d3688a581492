# SPDX-License-Identifier: GPL-2.0-or-later
"""Replay and the live path against trace-cmd and awk, and how they scale."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from vm import paths

from .process import Run, run, stored_hits
from .report import Row, expect_count, in_turns, ratios, spread
from .streams import Stream

RECIPE = """trace-cmd report "$1" | awk '/csd_queue_cpu:/ {print $1, $5, $7}' | sort | uniq -c"""

STORM = Stream(850_000)
BROADCAST = Stream(800, targets=255, period_ns=1_000_000)
# Just slow enough for the daemon to take stacks.
CROWD = Stream(100_000, senders=10_000, stacks=True, period_ns=1_001_000)
STREAMS = {
    "munmap storm": STORM,
    "broadcast storm on 256 CPUs": BROADCAST,
    "10,000 senders and stacks": CROWD,
}
# The same with a tenth of one thing.
TENTHS = {
    "events": (STORM, replace(STORM, requests=STORM.requests // 10)),
    "CPUs": (BROADCAST, replace(BROADCAST, targets=25)),
    "senders": (CROWD, replace(CROWD, senders=CROWD.senders // 10)),
}


def recipe(capture: Path, hits: int | None) -> Run:
    done = run("bash", "-o", "pipefail", "-c", RECIPE, "recipe", capture)
    if hits:
        expect_count("the recipe", sum(int(x.split()[0]) for x in done.stdout.splitlines()), hits)
    return done


def ipid(program: list[str | Path], database: Path, hits: int | None) -> Run:
    done, found = run(*program, database), stored_hits(database)
    expect_count(str(program[0]), found, hits or found)
    return done


def replay(capture: Path, folder: Path, hits: int | None) -> Run:
    return ipid([paths.BUILD / "ipid", "--from", capture, "--db"], folder / "replay.db", hits)


def feed(capture: Path, folder: Path, hits: int | None) -> Run:
    return ipid([paths.BUILD / "bench/ipid-feed", capture], folder / "feed.db", hits)


def compare(name: str, capture: Path, hits: int | None, folder: Path, rounds: int) -> Iterator[Row]:
    runs = in_turns(
        rounds,
        {
            "recipe": partial(recipe, capture, hits),
            "replay": partial(replay, capture, folder, hits),
            "feed": partial(feed, capture, folder, hits),
        },
    )
    fed = [json.loads(each.stdout) for each in runs["feed"]]
    peer, own = ([each.cpu_s for each in runs[which]] for which in ("recipe", "replay"))
    live, floor = ([each[key] / 1e9 for each in fed] for key in ("live_ns", "floor_ns"))
    each_ns = 1e9 / fed[0]["events"]

    def row(measure: str, times: list[float], more: str = "") -> Row:
        speed = ratios(peer, times)
        return Row(
            measure,
            spread(times, " ns/event", each_ns),
            spread(peer, " ns/event", each_ns),
            spread(speed, "x") + more,
        )

    yield row(f"Replay: {name}, {fed[0]['events']:,} events", own)
    yield row(
        "Live path: the same, every roll-up included",
        live,
        f"; {spread(ratios(live, floor), 'x')} kbuffer's time",
    )


def scale(what: str, replays: dict[str, Callable[[], Run]], rounds: int) -> Row:
    runs = in_turns(rounds, replays)
    growth = ratios(*([each.cpu_s for each in runs[key]] for key in ("large", "small")))
    memory = [spread([each.peak_mib for each in runs[key]]) for key in ("small", "large")]
    return Row(
        f"Replay: ten times the {what}",
        f"{memory[0]}, then {memory[1]} MiB",
        ratio=spread(growth, "x the time"),
    )


def measure(folder: Path, rounds: int, capture: Path | None) -> Iterator[Row]:
    files: dict[Stream, Path] = {}

    def file_of(stream: Stream) -> Path:
        if stream not in files:
            files[stream] = folder / f"stream-{len(files)}.dat"
            stream.write(files[stream])
        return files[stream]

    if capture:
        yield from compare(capture.name, capture, None, folder, rounds)
    for name, stream in STREAMS.items():
        yield from compare(name, file_of(stream), stream.hits, folder, rounds)
    for what, (large, small) in TENTHS.items():
        sizes = {"large": large, "small": small}
        replays: dict[str, Callable[[], Run]] = {
            size: partial(replay, file_of(each), folder, each.hits) for size, each in sizes.items()
        }
        yield scale(what, replays, rounds)
