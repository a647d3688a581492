# SPDX-License-Identifier: GPL-2.0-or-later
"""An interactive shell on the guest's console."""

import os
import select
import shlex
import socket
import sys
import termios
import threading
import tty

from . import paths
from .guest import Guest, GuestError


def relay(console: socket.socket, session: threading.Thread) -> None:
    while session.is_alive():
        readable, _, _ = select.select([sys.stdin, console], [], [], 0.2)
        if sys.stdin in readable:
            console.sendall(os.read(sys.stdin.fileno(), 4096))
        if console in readable:
            sys.stdout.buffer.write(console.recv(4096))
            sys.stdout.flush()


def interact(guest: Guest) -> None:
    if not sys.stdin.isatty():
        raise GuestError("a shell needs a terminal; use `tools/guest run` instead")
    columns, rows = os.get_terminal_size(sys.stdin.fileno())
    command = f"""
        exec <>/dev/{guest.machine.arch.console} >&0 2>&0
        stty sane rows {rows} cols {columns}
        TERM={shlex.quote(os.environ.get("TERM", "vt220"))} setsid --ctty --wait bash -l
    """
    session = threading.Thread(
        target=lambda: guest.run(command, timeout=None, check=False), daemon=True
    )
    settings = termios.tcgetattr(sys.stdin)
    with socket.socket(socket.AF_UNIX) as console:
        console.connect(str(paths.CONSOLE_SOCKET))
        session.start()
        tty.setraw(sys.stdin)
        try:
            relay(console, session)
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)
