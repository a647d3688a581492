# SPDX-License-Identifier: GPL-2.0-or-later
"""A dbus-daemon of the test's own, at the address that its programs take for the system bus."""

import subprocess
from contextlib import contextmanager

CONFIG = """<busconfig><listen>{address}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>{rule}
</policy></busconfig>"""


@contextmanager
def private_bus(program, rule=""):
    address = program.environment["DBUS_SYSTEM_BUS_ADDRESS"]
    config = program.folder / "bus.conf"
    config.write_text(CONFIG.format(address=address, rule=rule))
    command = ["dbus-daemon", f"--config-file={config}", "--nofork", "--print-address"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as daemon:
        try:
            assert daemon.stdout.readline()
            yield address
        finally:
            daemon.terminate()
