# SPDX-License-Identifier: GPL-2.0-or-later
"""In the guest at full speed: a storm's counts and memory, and each tracer's own IPIs."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial

from vm.guest import Guest

from .report import Row, WrongCountError, expect_count, number
from .tracers import PLAIN, TARGET, Tracers, booted, munmaps

STORM = 200_000
# The peers' memory has stopped growing long before this.
PEER_STORM = 20_000
PEERS = ("trace-cmd", "perf")


def weather_storm(guest: Guest, tracers: Tracers) -> Iterator[Row]:
    with tracers.running("ipid"):
        since = guest.run("date +%s.%6N").stdout.strip()
        start = time.monotonic()
        guest.run(munmaps(STORM), timeout=1800)
        rate = STORM / (time.monotonic() - start)
        query = f"ipictl top --since @{since} --json --comm storm --function flush_tlb_func"
        answer = json.loads(guest.run(query).stdout)
    hits, lost = sum(row["hits"] for row in answer["rows"]), answer["coverage"]["lost_events"]
    if not answer["coverage"]["complete"]:
        raise WrongCountError(f"the storm: {hits} hits, and {answer['coverage']['notes']}")
    # The sender's exit can flush once more.
    expect_count("the storm", hits, STORM + (hits > STORM))
    yield Row(
        f"A storm of {STORM:,} munmaps, {number(rate)} a second",
        f"{hits:,} hits, {lost:,} events lost",
    )
    for peer in PEERS:
        with tracers.running(peer):
            guest.run(munmaps(PEER_STORM), timeout=600)
    own, peaks = tracers.peak_mib["ipid"], {peer: tracers.peak_mib[peer] for peer in PEERS}
    yield Row(
        "Peak RSS, storm included",
        f"{number(own)} MiB",
        ", ".join(f"{peer} {number(peak)} MiB" for peer, peak in peaks.items()),
        f"{number(own / peaks['trace-cmd'])}x trace-cmd's",
    )


def ipis_during(guest: Guest, action: Callable[[], object]) -> int:
    count = f"awk '/CAL|RES|IWI/ {{ sum += ${TARGET + 2} }} END {{ print sum }}' /proc/interrupts"
    before = int(guest.run(count).stdout)
    action()
    return int(guest.run(f"sleep 1; {count}").stdout) - before


def own_ipis(guest: Guest, tracers: Tracers) -> Iterator[Row]:
    spinner = guest.run(f"ipid-workload spin --cpu {TARGET} --fifo; sleep 3").stdout
    use = """
        ipid-workload msr --count 50 --cpu 3; sleep 5
        for verb in top why events cpus metrics; do ipictl $verb; done
        systemctl reload ipid; systemctl restart ipid; ipictl status
    """
    counts = {}
    # perf moves itself to each CPU as it starts, and so waits for ever on this one.
    for name in ("ipid", "trace-cmd"):
        start = ipis_during(guest, partial(tracers.start, name))
        running = ipis_during(guest, partial(guest.run, use if name == "ipid" else "sleep 5"))
        counts[name] = (start, running, ipis_during(guest, partial(tracers.stop, name)))
    guest.run(f"kill -KILL {spinner}")
    yield Row(
        "IPIs to a busy isolated CPU: start, then running, then stop. ipid is also queried, "
        "reloaded and restarted",
        "{}, {}, {}".format(*counts["ipid"]),
        "{}, {}, {}".format(*counts["trace-cmd"]),
    )


def measure() -> Iterator[Row]:
    with booted(PLAIN) as guest:
        tracers = Tracers(guest)
        yield from weather_storm(guest, tracers)
        yield from own_ipis(guest, tracers)
