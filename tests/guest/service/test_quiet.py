# SPDX-License-Identifier: GPL-2.0-or-later
"""The observer leaves isolated CPUs alone."""

import pytest

from support import needs
from support.kernel import cpu_set
from support.service import BUS_TARGET, DATABASE, DROP_IN, pick, total
from support.waiting import eventually
from vm.machines import ARM64, BPF_MACHINES, SILENCE_MACHINES

pytestmark = pytest.mark.sources("bpf", "tracefs")

EXPEDITED = "/sys/kernel/rcu_expedited"
TOO_SLOW_ON_ARM64 = pytest.mark.skip_on(
    "arm64", reason="beside such a task, an emulated upgrade can outlast systemd's time limit"
)


@pytest.mark.parametrize("seconds", [8, pytest.param(30, marks=pytest.mark.long)])
def test_running_and_being_queried_sends_no_ipi(ipid, kernel, guest, cpu, seconds):
    busy, hit = cpu, kernel.isolated[1]
    kernel.spin(busy)
    before = kernel.settled_ipis(busy)
    # Hits on the other CPU give the daemon something to drain, commit and alert on.
    guest.run(f"""
        while ((SECONDS < {seconds})); do
            ipid-workload membarrier --count 10 --cpu {hit} --name background
            ipictl top --isolated
            ipictl cpus
            ipictl status
            busctl call {BUS_TARGET} Top 'a{{sv}}' 0
            sleep 1
        done >/dev/null
    """)
    assert kernel.ipis(busy) == before, ipid.top(f"--cpu {busy} --since 35s")


@needs.SILENT_SANDBOX
def test_a_restart_sends_no_ipi_to_a_nohz_full_task_in_user_mode(ipid, kernel, cpu):
    kernel.spin(cpu)
    before = kernel.settled_ipis(cpu)
    ipid.systemctl("restart")
    assert kernel.ipis(cpu) == before, ipid.top(f"--cpu {cpu} --since 10s")


def query(ipid, guest, other):
    """Beside a task in the kernel, the emulator is too slow for the history of earlier tests."""
    for verb in ("top --isolated", "cpus", "events --limit 5", "why"):
        guest.run(f"ipictl {verb} --since 30s")


def storm(ipid, guest, other):
    """Enough to pause the stacks."""
    guest.run(f"ipid-workload membarrier --count 15000 --cpu {other} --name storm")
    ipid.await_stacks()


def switch_stacks(ipid, guest, other):
    """What a storm makes ipid do. Beside a task in the kernel, the emulator is too slow for one."""
    for setting in ("no", "yes"):
        ipid.add_config(f"[Daemon]\nStacks={setting}\n")
        guest.run(f"""
            kill -HUP {ipid.property("MainPID")}
            ipid-workload membarrier --count 50 --cpu {other} --name burst
        """)
    ipid.await_stacks()


def change_cpus(ipid, guest, other):
    watched = cpu_set(ipid.ask("status")["watched_cpus"])
    for cpus in (watched | {1}, watched - {other}, watched):
        ipid.add_config(f"[Daemon]\nCPUs={','.join(map(str, cpus))}\n")
        guest.run(f"kill -HUP {ipid.property('MainPID')}")
        eventually(lambda c=cpus: cpu_set(ipid.ask("status")["watched_cpus"]) == c, "the CPUs", 60)
    guest.run(f": >{DROP_IN}")


def reload(ipid, guest, other):
    guest.run("systemctl reload ipid")


def upgrade(ipid, guest, other):
    ipid.replace_program()
    guest.run("systemctl reload ipid", timeout=120)
    running, on_disk = ipid.program()
    assert running == on_disk


def noise_of(actions, ipid, kernel, guest, in_kernel):
    """For each action that added IPIs to a busy CPU: how many, and what ipid says of them."""
    busy, other = kernel.isolated
    kernel.let_rcu_threads_run()
    kernel.spin(busy, in_kernel=in_kernel)
    noise = {}
    for action in actions:
        window, before = ipid.from_now(), kernel.settled_ipis(busy)
        action(ipid, guest, other)
        guest.run("sleep 1")
        if added := kernel.ipis(busy) - before:
            rows = ipid.top(f"{window} --cpu {busy} --by cause,comm,function")
            noise[action.__name__] = added, pick(rows, "cause", "comm", "function", "hits")
    return noise


@pytest.mark.long
@pytest.mark.machines(*SILENCE_MACHINES, "arm64")
@pytest.mark.parametrize(
    "in_kernel", [False, pytest.param(True, marks=TOO_SLOW_ON_ARM64)], ids=["user", "kernel"]
)
def test_nothing_that_ipid_does_while_it_runs_sends_an_ipi(ipid, kernel, guest, in_kernel):
    actions = query, switch_stacks if in_kernel else storm, change_cpus, reload, upgrade
    noise = noise_of(actions, ipid, kernel, guest, in_kernel)
    # Any grace period can nudge a CPU that stays in the kernel. An action's IPIs would come again.
    if in_kernel and {row[0] for _, rows in noise.values() for row in rows} == {"rcu-nudge"}:
        kernel.stop_spinners()
        noise = noise_of([a for a in actions if a.__name__ in noise], ipid, kernel, guest, True)
    assert noise == {}


def test_a_reload_spares_a_task_in_the_kernel(ipid, kernel, guest):
    """The kernel kicks such a CPU now and then by itself. A reload's IPIs would come each time."""
    if noise_of([reload], ipid, kernel, guest, in_kernel=True):
        kernel.stop_spinners()
        assert noise_of([reload], ipid, kernel, guest, in_kernel=True) == {}


@pytest.mark.long
@pytest.mark.machines("6.12-isolcpus")
def test_expedited_grace_periods_change_nothing(stopped_ipid, kernel, guest):
    guest.run(f"echo 1 >{EXPEDITED}")
    try:
        stopped_ipid.systemctl("start")
        assert noise_of((storm, change_cpus), stopped_ipid, kernel, guest, in_kernel=False) == {}
    finally:
        guest.run(f"echo 0 >{EXPEDITED}; systemctl stop ipid")


@pytest.mark.machines(*BPF_MACHINES)
def test_the_ipis_of_a_start_and_a_stop_are_named_as_its_own(ipid, kernel, guest, cpu):
    window = ipid.from_now()
    kernel.spin(cpu)
    counts = [kernel.settled_ipis(cpu)]
    for verb in ("stop", "start"):
        ipid.systemctl(verb)
        counts.append(kernel.settled_ipis(cpu))
        rows = ipid.top(f"--db {DATABASE} {window} --cpu {cpu} --cause ipid-start --by unit")
        sent = counts[-1] - counts[0]
        # The rest are the few of the unit's sandbox and of the instance's buffers. On arm64 each
        # program also sends some as it is compiled, and as the kernel frees it after the stop.
        least = 1 if guest.machine.arch == ARM64 else 0.9 * sent
        assert least <= total(rows, "ipis") <= sent, counts
        assert [row["unit"] for row in rows] == ["ipid.service"]


def test_threads_keep_off_isolated_cpus(ipid, kernel):
    """isolcpus= alone would keep them off those CPUs, so one more comes from the config."""
    ipid.configure("[Daemon]\nIsolated=1\n")
    ipid.top("--isolated")
    assert kernel.thread_cpus(ipid.property("MainPID")).isdisjoint({1, *kernel.isolated})
