# SPDX-License-Identifier: GPL-2.0-or-later
"""What must hold on a machine where ipid has just been installed, in whichever way."""

import contextlib

from support.kernel import Kernel
from support.service import ALERT_ID, Service, pick
from support.waiting import eventually
from vm import product, qemu
from vm.machines import DEFAULT_MACHINE, MACHINES


@contextlib.contextmanager
def clean_guest(name=DEFAULT_MACHINE, qemu_options=()):
    """Has the workload program, and nothing of ipid."""
    with qemu.boot(MACHINES[name], qemu_options) as guest:
        assert guest.run("command -v ipid || getent group ipid", check=False).status != 0
        product.install_workload(guest)
        Kernel(guest).tune()
        yield guest


def unit_state(guest, unit):
    states = f"systemctl is-enabled {unit} || true; systemctl is-active {unit} || true"
    return guest.run(states).stdout.split()


def assert_does_the_main_job(guest):
    ipid, kernel = Service(guest), Kernel(guest)
    cpu = kernel.isolated[0]
    assert unit_state(guest, "ipid") == ["enabled", "active"]
    assert unit_state(guest, "ipid-exporter") == ["disabled", "inactive"]

    window = ipid.from_now()
    pid = kernel.send("membarrier", 37, cpu=cpu, name="installed")
    question = f"top {window} --isolated --comm installed --function ipi_mb"
    answer = ipid.ask(question)
    assert pick(answer["rows"], "cpu", "hits", "pid") == [(cpu, 37, pid)]
    assert answer["coverage"]["complete"]

    eventually(lambda: ipid.alerts("IPID_COMM=installed"), "an alert")
    assert "was interrupted" in guest.run(f"journalctl --dump-catalog {ALERT_ID}").stdout

    guest.run("useradd --groups ipid member; useradd stranger")
    assert "installed" in guest.run(f"runuser -u member -- ipictl {question}").stdout
    assert guest.run(f"runuser -u stranger -- ipictl {question}", check=False).status == 1
