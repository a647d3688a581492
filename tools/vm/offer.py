# SPDX-License-Identifier: GPL-2.0-or-later
"""Lets one boot serve many commands. A guest that a test run owns is never offered."""

import socket

from . import paths
from .guest import Guest
from .machines import MACHINES


def serve(machine_name: str) -> None:
    """Tells each caller which machine is up, until one asks for its end."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(paths.OFFER_SOCKET))
        listener.listen()
        print("the guest is up; end it with Ctrl-C or `tools/guest down`", flush=True)
        while True:
            with listener.accept()[0] as caller:
                request = caller.recv(16)
                caller.sendall(machine_name.encode())
            if request == b"down":
                return


def ask(request: bytes) -> str | None:
    try:
        with socket.socket(socket.AF_UNIX) as offer:
            offer.connect(str(paths.OFFER_SOCKET))
            offer.sendall(request)
            return offer.recv(256).decode()
    except (FileNotFoundError, ConnectionError):
        return None


def find() -> Guest | None:
    name = ask(b"name")
    return Guest(MACHINES[name]) if name else None


def withdraw() -> bool:
    return ask(b"down") is not None
