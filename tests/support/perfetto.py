# SPDX-License-Identifier: GPL-2.0-or-later
"""Perfetto's viewer in Chromium. A request is answered from its folder, or never leaves."""

import base64
import json
import mimetypes
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.browser import chromium
from support.waiting import eventually
from vm import paths

# Not https, where it would install a service worker.
ORIGIN = "http://perfetto.invalid/"
LOADED = """(() => {
    const state = window.globals?.state;
    const failed = document.querySelector('.modal-dialog');
    if (failed) throw new Error(failed.innerText);
    return Boolean(state?.engine?.ready && document.querySelector('.track-title'));
})()"""
QUERY = """(async sql => {
    const result = await [...globals.engines.values()].at(-1).query(sql), rows = [];
    for (const row = result.iter({}); row.valid(); row.next())
        rows.push(result.columns().map(name => row.get(name))
            .map(value => typeof value == 'bigint' ? {integer: `${value}`} : value));
    return rows;
})"""


class Viewer:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        browser.handlers["Fetch.requestPaused"] = self.answer
        browser.call("Fetch.enable", patterns=[{"urlPattern": "*"}])

    def answer(self, paused):
        url, request = paused["request"]["url"], paused["requestId"]
        file = self.folder / (url.removeprefix(ORIGIN).partition("?")[0] or "index.html")
        if not url.startswith(ORIGIN) or not file.is_file():
            self.browser.send("Fetch.failRequest", requestId=request, errorReason="BlockedByClient")
            return
        kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
        self.browser.send(
            "Fetch.fulfillRequest",
            requestId=request,
            responseCode=200,
            responseHeaders=[{"name": "Content-Type", "value": kind}],
            body=base64.b64encode(file.read_bytes()).decode(),
        )

    def wait_for(self, script):
        eventually(lambda: self.browser.evaluate(script), script, 120)

    def load(self, text):
        """As a page does that hands the viewer a trace."""
        self.browser.open(ORIGIN)
        self.wait_for("Boolean(document.querySelector('.sidebar'))")
        buffer = f"new TextEncoder().encode({json.dumps(text)}).buffer"
        self.browser.evaluate(f"postMessage({{perfetto: {{buffer: {buffer}, title: 'ipid'}}}})")
        self.wait_for(LOADED)

    def query(self, sql):
        rows = self.browser.evaluate(f"{QUERY}({json.dumps(sql)})")
        return [
            tuple(int(cell["integer"]) if isinstance(cell, dict) else cell for cell in row)
            for row in rows
        ]


@contextmanager
def perfetto(scratch):
    fetch = subprocess.run([paths.TOP / "tools/fetch-perfetto"], stdout=subprocess.PIPE, check=True)
    with chromium(scratch) as browser:
        yield Viewer(browser, Path(fetch.stdout.decode().strip()))
