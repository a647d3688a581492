# SPDX-License-Identifier: GPL-2.0-or-later
"""Under the kernel's lockdown ipid works, or says why it cannot. Only a boot lowers it again."""

import pytest

from support.service import pick
from support.waiting import eventually

pytestmark = [
    pytest.mark.long,
    pytest.mark.machines("6.12", "6.1"),
    pytest.mark.sources("bpf", "tracefs"),
]


@pytest.fixture
def lock_down(stopped_ipid, guest, kernel):
    yield lambda mode: guest.run(f"echo {mode} >/sys/kernel/security/lockdown")
    guest.reboot()
    kernel.tune()


def count(ipid, kernel, cpu, name):
    window = ipid.from_now()
    pid = kernel.send("membarrier", 21, cpu=cpu, name=name)
    answer = ipid.ask(f"top {window} --comm {name} --function ipi_mb")
    return pick(answer["rows"], "cpu", "hits", "pid") == [(cpu, 21, pid)], answer["coverage"]


def assert_refuses_for_good(ipid, guest):
    assert guest.run("systemctl start ipid", check=False).status != 0
    eventually(lambda: ipid.property("ActiveState") == "failed", "the end of the tries")
    assert (ipid.property("ExecMainStatus"), ipid.property("NRestarts")) == ("3", "0")
    journal = guest.run("journalctl --sync; journalctl -b -q -u ipid -n 10").stdout
    assert "lockdown=confidentiality, which forbids" in journal


def test_lockdown_that_is_raised_step_by_step(lock_down, stopped_ipid, guest, kernel, cpu, source):
    ipid = stopped_ipid
    lock_down("integrity")
    ipid.systemctl("start")
    is_right, coverage = count(ipid, kernel, cpu, "integrity")
    assert ipid.ask("status")["backend"] == source
    assert is_right
    assert coverage["complete"], coverage

    lock_down("confidentiality")
    if source == "tracefs":
        said = "journalctl -b -q -u ipid -g lockdown=confidentiality"
        eventually(lambda: guest.run(said, check=False).stdout, "the reason", 60)
    # The kernel judges a BPF program only as it is loaded.
    is_right, coverage = count(ipid, kernel, cpu, "confidential")
    assert coverage["complete"] == (source == "bpf"), coverage
    assert is_right or source == "tracefs"

    ipid.systemctl("stop")
    assert kernel.tracing() == []
    assert_refuses_for_good(ipid, guest)


@pytest.mark.sources("bpf")
@pytest.mark.machines("6.12")
def test_a_kernel_that_boots_with_confidentiality(lock_down, stopped_ipid, guest):
    guest.reboot(["lockdown=confidentiality"])
    assert_refuses_for_good(stopped_ipid, guest)
