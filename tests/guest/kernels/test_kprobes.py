# SPDX-License-Identifier: GPL-2.0-or-later
"""On a kernel with no send event, ipid defines kprobes. They are global, so none may be left."""

import pytest

from support.kernel import TRACEFS
from support.service import assert_one_line_error, pick
from support.waiting import eventually

pytestmark = pytest.mark.machines("6.1")

FOREIGN = "other/probe"


@pytest.fixture
def foreign_probe(guest):
    """Someone else's, which ipid must leave alone."""
    guest.run(f"echo 'p:{FOREIGN} do_sys_openat2' >>{TRACEFS}/kprobe_events")
    yield
    guest.run(f"echo '-:{FOREIGN}' >>{TRACEFS}/kprobe_events")


def own_probes(kernel):
    return [probe for probe in kernel.probes() if probe.startswith("ipid/")]


@pytest.mark.first
def test_a_first_start_behind_a_realtime_task_says_what_it_waits_for(
    just_booted, kernel, guest, cpu
):
    """Resizing any buffer spares the wait, and ipid resizes no watched or isolated CPU's."""
    just_booted.add_config("[Daemon]\nCPUs=0-1\n")
    kernel.spin(cpu)
    guest.run("systemctl start --no-block ipid")
    grep = "journalctl -b -q -o cat -u ipid | grep ftrace=nop"
    message = eventually(lambda: guest.run(grep, check=False).stdout, "the explanation", 40)
    assert "real-time" in message
    assert just_booted.property("ActiveState") == "activating"

    kernel.stop_spinners()
    eventually(lambda: just_booted.property("ActiveState") == "active", "the start", 40)
    assert just_booted.property("NRestarts") == "0"
    kernel.send("msr", 5, cpu=1, name="after-wait")
    assert pick(just_booted.top("--comm after-wait --function '__rdmsr*'"), "cpu", "hits") == [
        (1, 5)
    ]


def test_a_restart_keeps_the_probes_and_sends_no_ipi(ipid, kernel, cpu):
    probes, daemon = own_probes(kernel), ipid.property("MainPID")
    kernel.spin(cpu)
    before = kernel.settled_ipis(cpu)
    ipid.systemctl("restart")

    assert kernel.ipis(cpu) == before
    assert ipid.property("MainPID") != daemon
    assert own_probes(kernel) == probes != []
    kernel.send("msr", 6, cpu=cpu, name="kept-probes")
    assert pick(ipid.top("--comm kept-probes"), "cpu", "hits") == [(cpu, 6)]


@pytest.mark.usefixtures("foreign_probe")
def test_a_stop_removes_the_probes(ipid, kernel):
    assert own_probes(kernel)
    ipid.systemctl("stop")
    assert (kernel.probes(), kernel.tracing()) == ([FOREIGN], [])


@pytest.mark.long
def test_a_stop_removes_the_probes_that_a_crash_left(ipid, kernel, guest):
    crashed = ipid.property("MainPID")
    guest.run(f"kill -KILL {crashed}")
    eventually(lambda: ipid.property("MainPID") not in ("0", crashed), "the next daemon")
    ipid.systemctl("start")
    assert own_probes(kernel)
    ipid.systemctl("stop")
    assert (kernel.probes(), kernel.tracing()) == ([], [])


@pytest.mark.usefixtures("foreign_probe")
def test_cleanup_removes_the_probes_that_a_crash_left(stopped_ipid, kernel, guest, scratch):
    guest.run(f"""
        ipid --db {scratch}/own.db & daemon=$!
        until ipictl status; do kill -0 $daemon; sleep 0.2; done
        kill -KILL $daemon
        wait $daemon || true
    """)
    assert own_probes(kernel)
    guest.run("ipid --cleanup")
    assert (kernel.probes(), kernel.tracing()) == ([FOREIGN], [])


def test_a_kernel_without_kprobes_is_pointed_to_the_patches(stopped_ipid, kernel, guest, scratch):
    result = guest.run(
        f"""unshare --mount sh -ec '
            touch {scratch}/closed
            mount --bind -o ro {scratch}/closed {TRACEFS}/kprobe_events
            ipid --no-bus --db {scratch}/own.db --duration 2s'""",
        check=False,
    )
    assert_one_line_error(result, "kprobe", "kernel-patch/")
    assert (kernel.probes(), kernel.tracing()) == ([], [])
    assert guest.run(f"ls {scratch}").stdout == "closed\n"
