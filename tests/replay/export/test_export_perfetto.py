# SPDX-License-Identifier: GPL-2.0-or-later
"""The trace in Perfetto's own viewer, asked by SQL what it has imported."""

import gzip
import re
import shutil

import pytest

from support.history import change, move_to_the_present
from support.noisy_cpu import OWN_NS, TICKS, noisy_trace, record
from support.perfetto import perfetto
from support.trace_events import read_trace
from vm import paths

pytestmark = [
    # Perfetto is no Debian package.
    pytest.mark.long,
    pytest.mark.slow,
    pytest.mark.parametrize(
        "bindir", [paths.BUILD], indirect=True, scope="session", ids=lambda path: path.name
    ),
]

SLICES = """(SELECT slice.*, thread.name AS track, tid,
    extract_arg(arg_set_id, 'args.comm') AS comm,
    extract_arg(arg_set_id, 'args.delay_ns') AS delay_ns
    FROM slice JOIN thread_track ON track_id = thread_track.id JOIN thread USING (utid))"""
ARROWS = f"flow JOIN {SLICES} send ON send.id = slice_out JOIN {SLICES} hit ON hit.id = slice_in"


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    with perfetto(tmp_path_factory.mktemp("perfetto")) as opened:
        yield opened


def ns(usec):
    return int(usec * 1000)


@pytest.fixture
def load(ipictl, viewer):
    """Also checks what holds for any trace: no error, and each event as it was written."""

    def load_trace(options):
        text = ipictl.text(f"export --format perfetto {options}")
        events = read_trace(text)["traceEvents"]
        viewer.load(text)
        assert viewer.query("SELECT count(*) > 0 FROM stats WHERE severity != 'info'") == [(1,)]
        assert viewer.query("SELECT name FROM stats WHERE value AND severity != 'info'") == []
        assert viewer.query("SELECT name FROM stats WHERE value AND name GLOB 'flow_*'") == []
        written = [
            (e["tid"], ns(e["ts"]), ns(e.get("dur", 0)), e["cat"], e["name"])
            for e in events
            if e["ph"] in "Xi"
        ]
        imported = viewer.query(f"SELECT tid, ts, dur, category, name FROM {SLICES}")
        assert sorted(imported) == sorted(written)
        nested = "slice part JOIN slice whole ON whole.id = part.parent_id"
        outside = "part.ts < whole.ts OR part.ts + part.dur > whole.ts + whole.dur"
        assert viewer.query(f"SELECT part.name FROM {nested} WHERE {outside}") == []
        ends = "send.category, hit.category, hit.ts - send.ts - hit.delay_ns IN (0, 1), hit.id"
        arrows = viewer.query(f"SELECT {ends} FROM {ARROWS}")
        handlers = viewer.query("SELECT id FROM slice WHERE category = 'handler'")
        assert sorted(arrows) == [("send", "handler", 1, *handler) for handler in sorted(handlers)]

    return load_trace


def arrows_of(viewer, comm, function):
    return viewer.query(
        f"SELECT send.track, hit.track, count(*), count(DISTINCT send.id) FROM {ARROWS}"
        f" WHERE hit.comm = '{comm}' AND hit.name = '{function}' AND send.comm = hit.comm"
        " GROUP BY 1, 2"
    )


def test_the_workloads_hits_are_slices_and_arrows(viewer, load):
    load("--from captures/full.dat")
    assert arrows_of(viewer, "barrier", "ipi_mb") == [("CPU 0", "CPU 2", 50, 50)]
    assert arrows_of(viewer, "msr-reader", "__rdmsr_safe_on_cpu") == [("CPU 0", "CPU 3", 40, 40)]
    broadcast = [("CPU 0", f"CPU {cpu}", 6, 6) for cpu in (1, 2, 3)]
    assert arrows_of(viewer, "key-flipper", "do_sync_core") == broadcast
    for comm in 'say "hi", ok', r"esc\x1b[31mred", r"two\x0alines":
        assert arrows_of(viewer, comm, "__rdmsr_safe_on_cpu") == [("CPU 0", "CPU 3", 5, 5)]


def test_a_recorded_trace_has_a_slice_for_each_entry_event(viewer, load):
    load("--from captures/local.txt.gz")
    text = gzip.decompress((paths.TOP / "tests/replay/captures/local.txt.gz").read_bytes()).decode()
    for name, event in {
        "tick": "hrtimer_expire_entry: .* function=tick_nohz_handler",
        "virtio0-requests": "irq_handler_entry: ",
    }.items():
        count = len(re.findall(rf"\[003\].* {event}", text))
        assert count > 0
        where = f"track = 'CPU 3' AND name = '{name}'"
        assert viewer.query(f"SELECT count(*) FROM {SLICES} WHERE {where}") == [(count,)]


def test_every_kind_nests_as_it_happened(ipictl, viewer, load):
    record(ipictl, noisy_trace())
    load("--db db --cpu 2")
    names = ["preempt: backup", "NET_RX", "eth0-TxRx-3", "perf_event_nmi_handler"]
    own = list(OWN_NS.values())
    assert viewer.query(f"SELECT track, name, depth, dur FROM {SLICES} ORDER BY ts") == [
        *[("CPU 2", "tick", 0, 1000)] * TICKS,
        *(("CPU 2", name, depth, sum(own[depth:])) for depth, name in enumerate(names)),
    ]


@pytest.mark.parametrize("days", [0, 24])
def test_overlapping_times_since_the_epoch_lose_nothing(ipictl, full_db, viewer, load, days):
    db = shutil.copy(full_db, ipictl.folder / "db")
    move_to_the_present(db)
    usec = days * 86400 * 10**6
    change(
        db,
        "UPDATE events SET stolen_ns = id * 7919 % 50 * 1000000 WHERE stolen_ns;"
        f"UPDATE events SET time_ns = time_ns + {usec * 1000} WHERE id > 1;"
        f"UPDATE coverage SET end_usec = end_usec + {usec}",
    )
    load("--db db")
    assert arrows_of(viewer, "barrier", "ipi_mb") == [("CPU 0", "CPU 2", 50, 50)]


def test_times_of_whole_microseconds_keep_their_arrows(ipictl, full_db, viewer, load):
    """As from the text of a trace, where a send and a handler can start together."""
    change(
        shutil.copy(full_db, ipictl.folder / "db"),
        "UPDATE events SET time_ns = time_ns / 100000 * 100000,"
        " delay_ns = delay_ns / 100000 * 100000",
    )
    load("--db db")


def test_unmeasured_hits_are_instants(viewer, load):
    load("--from captures/instance-v6.dat --comm barrier --function ipi_mb")
    instants = f"SELECT track, name, dur, count(*) FROM {SLICES} WHERE category = 'unmeasured'"
    assert viewer.query(f"{instants} GROUP BY 1, 2, 3") == [("CPU 2", "ipi_mb", 0, 20)]


def test_a_quiet_cpu_has_a_track_and_a_loss_comes_first(viewer, load):
    load("--from captures/lost.dat --comm none --cpu 2-3")
    for words in "ipid, incomplete: ", "CPU 2 ", "CPU 3 ":
        viewer.wait_for(f"document.body.innerText.includes('{words}')")
