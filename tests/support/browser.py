# SPDX-License-Identifier: GPL-2.0-or-later
"""Headless Chromium, driven through the DevTools protocol on a pipe. No host name resolves."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager

FLAGS = [
    "--headless",
    "--no-sandbox",
    "--no-zygote",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, pipe):
        self.pipe = pipe
        self.unread = b""
        self.serial = 0
        self.session = {}
        self.events = []
        # By method, for the events that need an answer.
        self.handlers = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.pipe.recv(1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if message.get("method") in self.handlers:
            self.handlers[message["method"]](message["params"])
        elif "method" in message:
            self.events.append(message)
        return message

    def send(self, method, **parameters):
        self.serial += 1
        request = {"id": self.serial, "method": method, "params": parameters} | self.session
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        return self.serial

    def call(self, method, **parameters):
        serial = self.send(method, **parameters)
        while (reply := self.receive()).get("id") != serial:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def open(self, url):
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.events.clear()
        loaded = ("load", self.call("Page.navigate", url=url)["loaderId"])
        while loaded not in [(e["name"], e["loaderId"]) for e in self.seen("Page.lifecycleEvent")]:
            self.receive()

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")


@contextmanager
def chromium(folder):
    ours, theirs = socket.socketpair()
    ours.settimeout(180)
    # It reads descriptor 3 and writes 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4<&0 </dev/null', "sh", *FLAGS]
    with theirs:
        process = subprocess.Popen(
            [*command, f"--user-data-dir={folder}/profile"],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(folder),
                "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/no-bus",
                "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/no-bus",
            },
            start_new_session=True,
        )
    try:
        with ours:
            yield Browser(ours)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
