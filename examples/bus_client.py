#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Prints who hit the isolated CPUs in the last hour, then each alert as it is raised.

Run it as root or as a member of the group ipid. It needs python3-dbus and python3-gi.
"""

import argparse
import signal
import sys
from collections.abc import Iterator, Mapping

import dbus
from dbus.mainloop.glib import DBusGMainLoop
from gi.repository import GLib

NAME = "io.ipid1"
PATH = "/io/ipid1"
INTERFACE = "io.ipid1.Monitor"

# An unknown value is an absent key.
Row = Mapping[str, object]


def ask(bus: dbus.Bus, method: str, query: Row) -> Iterator[Row]:
    """Yields the rows of every page, and warns if they may not be all."""
    while True:
        rows, meta = bus.call_blocking(NAME, PATH, INTERFACE, method, "a{sv}", [query])
        yield from rows
        if "cursor" not in meta:
            break
        query = {**query, "cursor": meta["cursor"]}
    if not meta["coverage"]["complete"]:
        print("incomplete:", *meta["coverage"]["notes"], file=sys.stderr)


def print_senders(bus: dbus.Bus) -> None:
    for row in ask(bus, "Top", {"isolated": True, "by": ["cpu", "comm", "function"]}):
        comm, function = row.get("comm", "-"), row.get("function", "-")
        print(f"CPU {row['cpu']:d}: {row['hits']:d} hits from {comm}, {function}")


def print_alert(alert: Row) -> None:
    print(alert["message"], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--once", action="store_true", help="do not wait for alerts")
    once = parser.parse_args().once

    bus = dbus.SystemBus(mainloop=DBusGMainLoop())
    # Before the query, so that no alert falls between the two. The name outlasts a restart.
    bus.add_signal_receiver(print_alert, "Alert", INTERFACE, NAME, PATH)
    print_senders(bus)
    if not once:
        print("Waiting for alerts.", flush=True)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        GLib.MainLoop().run()


if __name__ == "__main__":
    try:
        main()
    except dbus.DBusException as error:
        sys.exit(f"cannot ask ipid: {error.get_dbus_message()}")
