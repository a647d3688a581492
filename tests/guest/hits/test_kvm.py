# SPDX-License-Identifier: GPL-2.0-or-later
"""Hits on a virtual CPU that runs nested in the guest."""

import json
import time

import pytest

from support import needs
from support.kernel import cpu_set
from support.metrics import scrape
from support.service import pick, total
from support.waiting import eventually
from vm import paths

pytestmark = [
    pytest.mark.sources("bpf", "tracefs"),
    needs.X86,
    pytest.mark.skip_on("6.12-rt", reason="its KVM needs a constant TSC, which is not emulated"),
    pytest.mark.skip_on("patched", reason="it is built without KVM"),
]

LOAD_KVM = "[ -e /dev/kvm ] || modprobe kvm-amd || modprobe kvm-intel"
LIBVIRT_SCOPE = r"/sys/fs/cgroup/machine.slice/machine-qemu\x2d7\x2ddb\x2d1.scope"
HOUSEKEEPING_CPU = 1


def has_exits(ipid):
    return ipid.ask("status")["features"]["vm_exits"]["available"]


@pytest.fixture
def start_vm(ipid, guest):
    """Starts tests/guest/vm.c. KVM is loaded after ipid, unless an earlier test has loaded it."""
    pids = []

    def start(arguments, before=":"):
        pids.append(int(guest.run(f"{before}; ipid-vm {arguments}").stdout))
        return pids[-1]

    guest.put(paths.BUILD / "tests/guest/ipid-vm", "/usr/local/bin/ipid-vm")
    guest.run(LOAD_KVM)
    eventually(lambda: has_exits(ipid), "KVM's events")
    yield start
    for pid in pids:
        guest.run(f"kill -KILL {pid} || true; while [ -e /proc/{pid}/task ]; do sleep 0.1; done")


def reads_of(ipid, name, since):
    return ipid.ask(f"events --comm {name} --function __rdmsr_safe_on_cpu {since}")["rows"]


@pytest.mark.skip_on("6.1", reason="on AMD it tells of an exit only after the handler")
def test_five_reads_are_five_hits_with_their_vm_and_their_exits(ipid, kernel, guest, cpu, start_vm):
    since = ipid.from_now()
    pid = start_vm(f"{cpu} 6 'CPU 4/KVM' spin -name guest=web,,1,debug-threads=on")
    kernel.send("msr", 5, cpu=cpu, name="vm-reader")

    hits = reads_of(ipid, "vm-reader", since)
    guest.run(f"kill -KILL {pid}")

    assert pick(hits, "cpu", "vm", "vcpu") == [(cpu, "web,1", 4)] * 5
    assert all(hit["exit_ns"] > hit["stolen_ns"] > 0 for hit in hits), hits
    assert total(ipid.top(f"--vm 'web*' --vcpu 4 --comm vm-reader {since}")) == 5

    gate = f"ipictl check --vm 'web*' --comm vm-reader --max-hits 5 {since}"
    anywhere = guest.run(gate, check=False)
    assert (anywhere.status, "not watched" in anywhere.stdout) == (3, True), anywhere
    assert guest.run(f"{gate} --isolated", check=False).status == 3
    assert guest.run(f"{gate} --cpu {cpu}").stdout.startswith("OK: 5 hits")

    at = hits[2]["time_usec"] + hits[2]["delay_ns"] // 1000
    stall = f"--at @{at // 10**6}.{at % 10**6:06} --took {hits[2]['exit_ns']}ns --within 2us"
    (row,) = ipid.ask(f"explain --vm 'web*' --vcpu 4 {stall}")["rows"]
    assert (row["cpu"], row["vm"], row["vcpu"]) == (cpu, "web,1", 4)
    assert row["exit_ns"] >= hits[2]["exit_ns"]
    assert "vm-reader" in [hit["comm"] for hit in row["interruptions"]]
    assert "no hit" in guest.run(f"ipictl explain --vm no-such {stall}", check=False).stderr


@pytest.mark.long
@pytest.mark.machines("6.12", "6.18", "newest")
def test_a_thread_with_no_name_is_known_by_its_guest_and_its_cgroup(ipid, kernel, cpu, start_vm):
    since = ipid.from_now()
    scope = f"'{LIBVIRT_SCOPE}'"
    start_vm(f"{cpu} 3 emulator spin", f"mkdir -p {scope}; echo $$ >{scope}/cgroup.procs")
    kernel.send("msr", 5, cpu=cpu, name="vm-nameless")

    hits = reads_of(ipid, "vm-nameless", since)

    assert pick(hits, "vm", "vcpu") == [("db-1", 3)] * 5
    assert all(hit["exit_ns"] > hit["stolen_ns"] for hit in hits), hits


@pytest.mark.long
def test_a_restart_keeps_the_events_and_finds_a_running_vm(ipid, kernel, cpu, start_vm):
    since = ipid.from_now()
    start_vm(f"{cpu} 2 emulator spin -name old")
    before = kernel.settled_ipis(cpu)
    ipid.systemctl("restart")
    assert kernel.ipis(cpu) == before
    kernel.send("msr", 5, cpu=cpu, name="vm-later")

    hits = reads_of(ipid, "vm-later", since)

    assert pick(hits, "vm", "vcpu") == [("old", 2)] * 5
    assert all(hit["exit_ns"] for hit in hits), hits


def check_exits(ipid, kernel, cpu, start_vm):
    since = ipid.from_now()
    start_vm(f"{cpu} 2 emulator spin")
    kernel.send("msr", 5, cpu=cpu, name="vm-again")

    hits = reads_of(ipid, "vm-again", since)

    assert [bool(hit["exit_ns"]) for hit in hits] == [True] * 5, hits


@pytest.mark.long
def test_exits_come_back_with_the_cost(ipid, kernel, cpu, start_vm):
    ipid.configure("[Daemon]\nCost=no\n")
    assert not has_exits(ipid)
    ipid.unconfigure()

    assert has_exits(ipid)
    check_exits(ipid, kernel, cpu, start_vm)


@pytest.mark.long
@pytest.mark.sources("tracefs")
def test_an_event_that_someone_switches_off_is_set_up_again(ipid, kernel, guest, cpu, start_vm):
    switch = "/sys/kernel/tracing/instances/ipid-noise/events/kvm/kvm_exit/enable"
    since = ipid.from_now()

    guest.run(f"echo 0 >{switch}")

    assert not ipid.ask(f"top {since}")["coverage"]["complete"]
    eventually(lambda: ipid.ask(f"top {ipid.from_now()}")["coverage"]["complete"], "the repair")
    check_exits(ipid, kernel, cpu, start_vm)


@pytest.mark.long
@pytest.mark.sources("tracefs")
@pytest.mark.parametrize("form", ["cat", "trace-cmd report -t -i", "trace-cmd report -N -i"])
def test_a_capture_has_the_exits_too(guest, cpu, start_vm, scratch, form):
    start_vm(f"{cpu} 5 emulator spin")
    events = "-e 'ipi_send_cpu*' -e csd -e irq_vectors -e kvm_exit -e kvm_entry"
    reads = f"ipid-workload msr --count 5 --cpu {cpu}"
    guest.run(f"cd {scratch}; trace-cmd record -B exits -C mono {events} {reads}", timeout=120)

    question = "ipictl events --from - --function __rdmsr_safe_on_cpu --json"
    hits = json.loads(guest.run(f"{form} {scratch}/trace.dat | {question}").stdout)["rows"]

    # libtraceevent's plug-in prints no id with an exit, so the first entry has to tell it.
    assert [hit["vcpu"] for hit in hits] in ([5] * 5, [None] + [5] * 4)
    assert all(hit["exit_ns"] > hit["stolen_ns"] for hit in hits), hits


@pytest.mark.long
def test_a_halt_is_no_exit_of_a_hit(ipid, kernel, guest, cpu, start_vm):
    """The host polls for a whole second, so the halted virtual CPU keeps its CPU."""
    poll = "/sys/module/kvm/parameters/halt_poll_ns"
    since = ipid.from_now()
    guest.run(f"cat {poll} >/run/poll; echo 2000000000 | tee {poll} {poll}_grow_start")
    pid = start_vm(f"{cpu} 0 'CPU 0/KVM' halt -name sleeper")
    guest.run(f"kill -STOP {pid}; sleep 0.1; kill -CONT {pid}")
    kernel.send("msr", 5, cpu=cpu, name="vm-halted")
    guest.run(f"cat /run/poll >{poll}; echo 10000 >{poll}_grow_start")
    time.sleep(1)

    assert pick(reads_of(ipid, "vm-halted", since), "exit_ns") == [(None,)] * 5
    hits = ipid.ask(f"events --all --cpu {cpu} --limit 0 {since}")["rows"]
    assert max(hit["exit_ns"] or 0 for hit in hits) < 50_000_000


@pytest.mark.long
@pytest.mark.machines("6.12", "6.1", "newest")
@pytest.mark.parametrize(
    ("signal", "cause"),
    [("USR1", "kvm-memory-map"), ("USR2", "kvm-dirty-log"), ("HUP", "kvm-guest-interrupt")],
)
def test_what_the_host_does_to_a_guest_has_its_cause(ipid, guest, cpu, start_vm, signal, cause):
    pid = start_vm(f"{cpu} 0 'CPU 0/KVM' spin -name {cause}")
    ipid.await_stacks()
    since = ipid.from_now()

    guest.run(f"kill -{signal} {pid}; until [ -s /run/ipid-vm.done ]; do sleep 0.1; done")

    rows = ipid.top(
        f"--cpu {cpu} --comm ipid-vm --function ack_kick,reschedule --by cause,vm {since}"
    )
    assert pick(rows, "cause", "vm") == [(cause, cause)]


@pytest.mark.long
def test_a_pinned_virtual_cpu_is_watched_without_isolation(ipid, kernel, start_vm):
    def watched():
        status = ipid.ask("status")
        return cpu_set(status["watched_cpus"]) & cpu_set(status["noise_cpus"])

    assert HOUSEKEEPING_CPU not in watched()
    since = ipid.from_now()
    start_vm(f"{HOUSEKEEPING_CPU} 0 'CPU 0/KVM' spin -name pinned")
    eventually(lambda: HOUSEKEEPING_CPU in watched(), "its CPU is watched")
    kernel.send("msr", 5, cpu=HOUSEKEEPING_CPU, name="vm-pinned")

    assert total(reads_of(ipid, "vm-pinned", since), "cpu") == 5 * HOUSEKEEPING_CPU
    assert not ipid.ask(f"top --vm pinned {since}")["coverage"]["complete"]
    assert "CPU 1 for only a part" in " ".join(ipid.ask(f"top {since}")["coverage"]["notes"])
    assert "pinned" in {row["vm"] for row in reads_of(ipid, "vm-pinned", since)}
    assert HOUSEKEEPING_CPU not in cpu_set(ipid.ask("status")["isolated_cpus"])
    assert HOUSEKEEPING_CPU not in kernel.thread_cpus(ipid.property("MainPID"))


@pytest.mark.long
def test_nothing_is_sent_to_the_cpu_of_a_virtual_cpu(ipid, kernel, guest, cpu, start_vm):
    """Neither the exporter, nor what a remedy moves."""
    exporter = "systemctl show --value -p MainPID ipid-exporter"
    guest.run("systemctl start ipid-exporter")
    try:
        start_vm(f"{HOUSEKEEPING_CPU} 0 'CPU 0/KVM' spin -name spared")
        pid = int(guest.run(exporter).stdout)

        def has_left():
            scrape(guest)
            return kernel.thread_cpus(pid) == {0}

        eventually(has_left, "the exporter's move", 30)
    finally:
        guest.run("systemctl stop ipid-exporter")

    since = ipid.from_now()
    kernel.spin(cpu, "trader", fifo=False)
    guest.run(f"taskset -c {cpu} timeout 0.5 sha1sum /dev/zero || true")
    why = guest.run(f"ipictl why --cause stray-task --cpu {cpu} {since}").stdout
    assert "taskset -pc 0 " in why
    assert f"--cpu {HOUSEKEEPING_CPU} examines" in guest.run("ipictl doctor", check=False).stdout
