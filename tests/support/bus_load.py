# SPDX-License-Identifier: GPL-2.0-or-later
"""A bus client that reads only when told to, which no library allows.

In the guest: bus_load.py flood|stall CONNECTIONS METHOD... prints each connection's name, and then
calls until it is ended. A flood goes from one refusal to the next, so that it keeps the queue
full at any speed of the machine, and prints "refused" at the first.
"""

import contextlib
import itertools
import os
import re
import socket
import struct
import sys
import time

DRIVER = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
IPID = ("io.ipid1", "/io/ipid1", "io.ipid1.Monitor")


def padded(data):
    return data + bytes(-len(data) % 8)


def method_call(serial, target, member):
    """With an empty query, if the method takes one."""
    destination, path, interface = target
    texts = [(1, b"o", path), (2, b"s", interface), (3, b"s", member), (6, b"s", destination)]
    fields = body = b""
    for code, kind, text in texts:
        value = struct.pack("<BBcxI", code, 1, kind, len(text)) + text.encode() + b"\0"
        fields = padded(fields) + value
    if member not in ("Backup", "Hello", "Mark", "Status"):
        fields, body = padded(fields) + b"\x08\x01g\0\x05a{sv}\0", bytes(8)
    header = struct.pack("<cBBBIII", b"l", 1, 0, 1, len(body), serial, len(fields))
    return padded(header + fields) + body


class RawClient:
    def __init__(self, path, *, is_bus=True):
        self.serials = itertools.count(1)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.sendall(b"\0AUTH EXTERNAL %s\r\n" % str(os.getuid()).encode().hex().encode())
        assert self.socket.recv(4096).startswith(b"OK")
        self.socket.sendall(b"BEGIN\r\n")
        if is_bus:
            self.socket.sendall(method_call(next(self.serials), DRIVER, "Hello"))
            self.name = re.search(rb":1\.\d+", self.socket.recv(4096))[0].decode()

    def send(self, *members):
        self.socket.sendall(b"".join(method_call(next(self.serials), IPID, m) for m in members))

    def read(self):
        """The bytes that have come so far."""
        chunks = []
        with contextlib.suppress(BlockingIOError):
            while chunk := self.socket.recv(1 << 20, socket.MSG_DONTWAIT):
                chunks.append(chunk)
        return b"".join(chunks)


def is_refused_soon(client):
    for _ in range(100):
        if b"too many" in client.read():
            return True
        time.sleep(0.05)
    return False


def main(mode, connections, *members):
    clients = [RawClient("/run/dbus/system_bus_socket") for _ in range(int(connections))]
    print(*(client.name for client in clients), flush=True)
    refused = False
    for client in itertools.cycle(clients):
        if mode == "flood":
            client.read()
        client.send(*members)
        if mode == "flood" and is_refused_soon(client) and not refused:
            refused = True
            print("refused", flush=True)
        time.sleep(0.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
