# SPDX-License-Identifier: GPL-2.0-or-later
"""Known local interruptions in the guest. Nothing here asks ipid, but apply_remedy()."""

import re
from contextlib import contextmanager

SHARE = "/host"


@contextmanager
def stray_task(guest, cpu, unit="backup"):
    """A spinner in a unit of its own. Yields its pid, with the task stopped."""
    guest.run(f"""
        systemd-run -q --unit {unit} -p Type=forking -p KillSignal=SIGKILL \\
            ipid-workload spin --cpu {cpu} --victim {unit}
    """)
    try:
        pid = int(guest.run(f"pgrep -x {unit}").stdout)
        guest.run(f"kill -STOP {pid}; sleep 0.3")
        yield pid
    finally:
        guest.run(f"systemctl stop {unit}; systemctl reset-failed")


def run_time_ns(guest, pid):
    """By the scheduler's own account."""
    return int(guest.run(f"cat /proc/{pid}/schedstat").stdout.split()[0])


def use_shared_folder(guest, times=20):
    guest.run(f"for i in $(seq {times}); do taskset -c 0 stat {SHARE}/ready; done >/dev/null")


@contextmanager
def device_irq(guest, kernel, cpu):
    """Aims the shared folder's interrupt at the CPU. Yields its number and name."""
    before = kernel.counters(0)
    use_shared_folder(guest, 50)
    after = kernel.counters(0)
    rows = {
        line.split(":")[0].strip(): line
        for line in guest.run("cat /proc/interrupts").stdout.splitlines()
    }
    devices = [row for row in after if "virtio" in rows[row]]
    number = max(devices, key=lambda row: after[row] - before[row])
    file = f"/proc/irq/{number}/smp_affinity_list"
    old = guest.run(f"cat {file}").stdout.strip()
    guest.run(f"echo {cpu} >{file}")
    try:
        # It moves when it next fires.
        use_shared_folder(guest, 2)
        yield int(number), rows[number].split()[-1]
    finally:
        guest.run(f"echo {old} >{file}")
        use_shared_folder(guest, 2)


def apply_remedy(ipid, arguments):
    """Runs the first command of the remedy that `why` gives, just as it is printed."""
    (row,) = ipid.ask(f"why {arguments}")["rows"]
    command = re.search(r"`([^`]+)`", row["remedy"])[1]
    assert command in " ".join(ipid.guest.run(f"ipictl why {arguments}").stdout.split())
    ipid.guest.run(command)
