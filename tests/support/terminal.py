# SPDX-License-Identifier: GPL-2.0-or-later
"""Running a program of the replay tests with a terminal as its output."""

import contextlib
import os
import pty
import termios


def on_a_terminal(ipictl, arguments, columns=0):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    process = ipictl.start(arguments, stdout=terminal)
    os.close(terminal)
    shown = b""
    # Linux ends a terminal's output with EIO.
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 65536):
            shown += chunk
    os.close(screen)
    assert ipictl.finish(process).status == 0
    return shown.decode()
