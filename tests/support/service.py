# SPDX-License-Identifier: GPL-2.0-or-later
"""ipid in the guest, as an operator reaches it: systemctl, ipictl, the bus and the journal."""

import json

from support.waiting import eventually

ALERT_ID = "015300866ef64a55a4164c3ae7a0af25"
BUS_TARGET = "io.ipid1 /io/ipid1 io.ipid1.Monitor"
DATABASE = "/var/lib/ipid/ipid.db"
DROP_IN = "/etc/ipid/ipid.conf.d/test.conf"


def since(usec):
    return f"--since @{usec // 10**6}.{usec % 10**6:06}"


def between(start_usec, end_usec):
    return f"{since(start_usec)} {since(end_usec).replace('--since', '--until')}"


def total(rows, column="hits"):
    return sum(row[column] for row in rows)


def pick(rows, *columns):
    return sorted(tuple(row[column] for column in columns) for row in rows)


def assert_one_line_error(result, *words, status=1):
    """Each of `words` is a fact that the message must give; `a|b` accepts either."""
    assert result.status == status, result
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert any(form in result.stderr.lower() for form in word.lower().split("|")), result.stderr


def unwrap(dictionary):
    """An a{sv} as `busctl --json` prints it."""
    return {key: variant["data"] for key, variant in dictionary.items()}


class Service:
    def __init__(self, guest):
        self.guest = guest
        self._configured = False

    def systemctl(self, verb):
        # Tests restart far more often than systemd's start limit allows.
        self.guest.run(f"systemctl reset-failed; systemctl {verb} ipid")

    def property(self, name):
        return self.guest.run(f"systemctl show --value -p {name} ipid").stdout.strip()

    def program(self):
        """The inode of the program that the daemon runs, and that of the one on disk."""
        files = f"/proc/{self.property('MainPID')}/exe /usr/bin/ipid"
        return self.guest.run(f"stat -L -c %i {files}").stdout.split()

    def replace_program(self, source="/usr/bin/ipid"):
        """As a package manager does: a new file takes the name."""
        self.guest.run(f"cp {source} /usr/bin/ipid.new; mv /usr/bin/ipid.new /usr/bin/ipid")

    def add_config(self, text):
        """For the daemon's next start, until the test ends."""
        self._configured = True
        self.guest.write(DROP_IN, text)

    def configure(self, text):
        """Restarts the daemon with `text` added to its config, until the test ends."""
        self.add_config(text)
        self.systemctl("restart")

    def unconfigure(self):
        if self._configured:
            self._configured = False
            self.guest.run(f"rm {DROP_IN}")
            self.systemctl("try-restart")

    def ask(self, arguments):
        return json.loads(self.guest.run(f"ipictl {arguments} --json").stdout)

    def await_stacks(self):
        """A storm pauses them for some seconds, and on tracefs so can ipid's own start."""
        eventually(lambda: self.ask("status")["features"]["stacks"]["available"], "the stacks", 30)

    def top(self, arguments):
        return self.ask(f"top {arguments}")["rows"]

    def from_now(self):
        """A --since option that leaves out everything so far."""
        return since(self.ask("top --limit 1")["until_usec"])

    def call(self, method, query):
        """Calls a query method with busctl and returns its rows and meta."""
        command = f"busctl --json=short call {BUS_TARGET} {method} 'a{{sv}}' {query}"
        rows, meta = json.loads(self.guest.run(command).stdout)["data"]
        return [unwrap(row) for row in rows], unwrap(meta)

    def alerts(self, *matches):
        """Journal entries, narrowed by FIELD=value matches."""
        command = f"journalctl -b -q -o json MESSAGE_ID={ALERT_ID} {' '.join(matches)}"
        return [json.loads(line) for line in self.guest.run(command).stdout.splitlines()]
