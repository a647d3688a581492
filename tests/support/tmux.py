# SPDX-License-Identifier: GPL-2.0-or-later
"""A real terminal for a program of the replay tests: the test's own tmux, with a shell."""

import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support.waiting import eventually

PATIENCE_SECONDS = 30


class Tmux:
    def __init__(self, program, socket):
        self.program = program
        self.socket = socket

    def run(self, *arguments):
        # A socket's whole path may be too long, so it is relative.
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, arguments)]
        dropped = ("TMUX", "NO_COLOR", "ENV")
        inherited = {k: v for k, v in self.program.environment.items() if k not in dropped}
        path = f"{self.program.path.parent}:{inherited['PATH']}"
        environment = inherited | {"LC_ALL": "C.UTF-8", "PS1": "$ ", "PATH": path}
        return subprocess.run(
            command, cwd=self.program.folder, env=environment, stdout=subprocess.PIPE, check=True
        ).stdout.decode()

    def press(self, *keys):
        self.run("send-keys", *keys)

    def enter(self, text):
        self.run("send-keys", "-l", "--", text, ";", "send-keys", "Enter")

    def resize(self, columns, lines):
        self.run("resize-window", "-x", columns, "-y", lines)

    def variable(self, name):
        return self.run("display-message", "-p", f"#{{{name}}}").strip()

    def text(self, styled=False):
        return self.run("capture-pane", "-p", *["-e"] * styled)

    def wait(self, *patterns, without=None, styled=False):
        """Returns the screen once it matches every pattern, and not `without`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            text = self.text(styled)
            found = all(re.search(pattern, text, re.MULTILINE) for pattern in patterns)
            if found and not (without and re.search(without, text, re.MULTILINE)):
                return text
            assert time.monotonic() < deadline, f"{patterns}, without {without}:\n{text}"
            time.sleep(0.01)

    def foreground(self):
        """The process group that has the terminal."""
        stat = Path(f"/proc/{self.variable('pane_pid')}/stat").read_text()
        return int(stat.rpartition(")")[2].split()[5])

    def wait_for_shell(self):
        """Until then, a program that is ending could take or garble what is typed."""
        shell = int(self.variable("pane_pid"))
        eventually(lambda: self.foreground() == shell, "the shell")

    def wait_for_selected(self, pattern):
        """The selected row is the one in reverse video."""
        self.wait(rf"\x1b\[(\d+;)*7m.*{pattern}", styled=True)


@contextmanager
def tmux(program, columns=80, lines=24, socket="tmux"):
    terminal = Tmux(program, socket)
    # Unlike bash, dash does not mend the terminal's modes after a program.
    shell = ["env", "TERM=screen", "dash", "-i"]
    status_off = ["set-option", "-g", "status", "off", ";"]
    terminal.run(*status_off, "new-session", "-d", "-x", columns, "-y", lines, *shell)
    try:
        terminal.wait(r"^\$")
        yield terminal
    finally:
        terminal.run("kill-server")
