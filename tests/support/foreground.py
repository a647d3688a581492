# SPDX-License-Identifier: GPL-2.0-or-later
"""A daemon started by hand, without systemd."""

from contextlib import contextmanager

from .waiting import eventually


class Foreground:
    def __init__(self, guest, folder, command):
        self.guest, self.folder = guest, folder
        guest.run(f"""
            cd {folder}
            ({command} 2>stderr & echo $! >pid; set +e; wait $!; echo $? >status) &
            until [ -s pid ]; do sleep 0.05; done
        """)
        self.pid = int(self._read("pid"))

    def _read(self, name):
        return self.guest.run(f"cat {self.folder}/{name}", check=False).stdout

    def wait_for(self, words, seconds=60):
        eventually(lambda: words in self._read("stderr"), f"the message '{words}'", seconds)

    def wait(self, seconds=60):
        """Returns the exit status and what was written to stderr."""
        status = eventually(lambda: self._read("status"), "the daemon's exit", seconds)
        return int(status), self._read("stderr")

    def terminate(self):
        if not self._read("status"):
            self.guest.run(f"kill {self.pid}", check=False)
        return self.wait()


@contextmanager
def foreground(guest, folder, command):
    daemon = Foreground(guest, folder, command)
    try:
        yield daemon
    finally:
        daemon.terminate()
