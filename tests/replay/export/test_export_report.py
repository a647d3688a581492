# SPDX-License-Identifier: GPL-2.0-or-later
"""The HTML report, as Chromium renders it."""

import gzip
import json
import os
import shutil

import pytest

from support.browser import chromium
from support.history import change
from support.noisy_cpu import OWN_NS, TICKS, noisy_trace, record
from vm import paths

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def db(ipictl, full_db):
    return shutil.copy(full_db, ipictl.folder / "db")


def show(browser, ipictl, options):
    ipictl.text(f"export {options} --output report.html")
    url = (ipictl.folder / "report.html").as_uri()
    browser.open(url)
    assert browser.seen("Log.entryAdded", "Runtime.exceptionThrown") == []
    assert [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")] == [url]


def texts(browser, selector):
    return browser.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)")


def test_the_report_is_whole_and_names_stay_text(browser, ipictl, db):
    change(
        db,
        f"UPDATE names SET text = '{HOSTILE}' WHERE text = 'barrier';"
        f"UPDATE names SET text = replace(text, 'do_syscall_64', '{HOSTILE}');"
        f"UPDATE alerts SET message = '{HOSTILE}', rule = '{HOSTILE}'",
    )
    show(browser, ipictl, f"--db db --comm '{HOSTILE}' --function ipi_mb")
    assert texts(browser, "img, script") == []
    assert texts(browser, ".figures dd")[0] == "50"
    assert texts(browser, "#senders td")[0].startswith(f"{HOSTILE} (")
    assert texts(browser, ".chain")[0].startswith(f"{HOSTILE} →")
    assert HOSTILE in texts(browser, ".stack code")
    assert HOSTILE in texts(browser, "#alerts td")
    assert (
        texts(browser, ".remedy")[0].strip()
        == ipictl.rows("why --db db --function ipi_mb")[0]["remedy"]
    )
    assert len(texts(browser, ".histograms svg")) == 3
    assert "only sent hits" in texts(browser, "#coverage strong")[0]
    assert sum(int(cell.split(": ")[1]) for cell in texts(browser, "#map title")) == 50
    assert browser.evaluate("fetch('data:,').then(() => 'allowed', () => 'refused')") == "refused"


def test_unwatched_is_not_zero(browser, ipictl, db):
    change(db, "UPDATE coverage SET watched = '0,2-3'")
    show(browser, ipictl, "--db db --cpu 1-2 --comm nobody")
    for selector, meaning in (("unwatched", ("CPU 1", "not watched")), ("s0", ("CPU 2", "0"))):
        cells = texts(browser, f"#map .{selector}")
        assert {(cell.split(",")[0], cell.split(": ")[1]) for cell in cells} == {meaning}
    assert "did not watch CPU 1" in texts(browser, "#coverage.incomplete")[0]
    assert texts(browser, ".figures dd")[0] == "unknown"


def test_the_report_covers_every_kind(browser, ipictl):
    change(
        record(ipictl, noisy_trace()), f"UPDATE names SET text = '{HOSTILE}' WHERE text = 'backup'"
    )
    show(browser, ipictl, "--db db --cpu 2")
    assert texts(browser, "h2")[0] == "What each CPU lost"
    row = dict(zip(texts(browser, "#noise th"), texts(browser, "#noise td"), strict=True))
    counts = [row[kind] for kind in ("TICK", "TIMER", "IRQ", "SOFTIRQ", "NMI", "PREEMPT")]
    assert counts == [str(TICKS), "0", "1", "1", "1", "1"]
    assert (row["TASK"], row["MOSTLY"].strip()) == ("trader", f"{HOSTILE}: stray-task")
    assert texts(browser, "img") == []
    assert texts(browser, ".lead a") == ["tick-runnable", "stray-task"]
    assert texts(browser, ".figures dd")[0] == str(TICKS + 4)
    assert {"eth0-TxRx-3", "NET_RX"} <= set(texts(browser, "#senders code"))
    assert any(title.startswith("device-irq") for title in texts(browser, "#causes h3"))


def test_the_worst_hits_come_first(browser, ipictl):
    record(ipictl, noisy_trace())
    show(browser, ipictl, "--db db --cpu 2")
    kinds = sorted({**OWN_NS, "tick": 1000}.items(), key=lambda item: -item[1])
    assert list(dict.fromkeys(texts(browser, "#worst td:nth-child(4)"))) == [k for k, _ in kinds]
    assert texts(browser, "#worst td")[2] == "900 us"


def test_the_host_is_the_one_that_recorded_the_data(browser, ipictl):
    old = paths.TOP / "tests/replay/formats/1-daemon.db.gz"
    (ipictl.folder / "old").write_bytes(gzip.decompress(old.read_bytes()))
    for source, reason in ("--from captures/full.dat", "a capture"), ("--db old", "did not note"):
        show(browser, ipictl, source)
        assert reason in texts(browser, "#host")[0]
        assert os.uname().release not in texts(browser, "body")[0]
        assert set(ipictl.json(f"status {source}")["host_facts"].values()) == {None}

    facts = {"name": HOSTILE, "kernel": "4.4.4-far", "cmdline": "isolcpus=9", "boot_usec": 2**52}
    change(ipictl.folder / "old", f"INSERT INTO facts VALUES ('host', '{json.dumps(facts)}')")
    show(browser, ipictl, "--db old")
    shown = dict(zip(texts(browser, "#host dt"), texts(browser, "#host dd"), strict=True))
    assert (shown["Host"], shown["Kernel"], shown["Boot line"]) == (
        HOSTILE,
        "4.4.4-far",
        "isolcpus=9",
    )
    assert "may have been another" in texts(browser, "#host p")[0]
