# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in the guest: subscribes as any bus client would, and prints the alerts about one sender.

A test's own signal End is printed as an alert about no one.
"""

import json
import sys
import time

import dbus
from dbus.mainloop.glib import DBusGMainLoop
from gi.repository import GLib


def on_alert(alert):
    if alert.get("comm") == sys.argv[1]:
        print(json.dumps({**alert, "heard_usec": time.time_ns() // 1000}), flush=True)


bus = dbus.SystemBus(mainloop=DBusGMainLoop())
bus.add_signal_receiver(on_alert, "Alert", "io.ipid1.Monitor", path="/io/ipid1")
bus.add_signal_receiver(lambda: print('{"comm": null}', flush=True), "End", "org.example.Test")
print("listening", flush=True)
GLib.MainLoop().run()
