# SPDX-License-Identifier: GPL-2.0-or-later
"""The HTML report, as Chromium renders it."""

import shutil

import pytest

from support.browser import chromium
from support.history import change
from support.noisy_cpu import TICKS, noisy_trace, record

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
