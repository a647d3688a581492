# SPDX-License-Identifier: GPL-2.0-or-later
"""What only the BPF source does, and how ipid chooses between its sources."""

import pytest

from support import needs
from support.kernel import PINS
from support.service import pick, total
from support.waiting import eventually
from vm.machines import BPF_MACHINES

CAP_PERFMON, CAP_BPF = 38, 39

pytestmark = pytest.mark.sources("bpf")


def backend(ipid):
    status = ipid.ask("status")
    return status["backend"], status["backend_note"]


def programs(guest):
    return guest.run("bpftool prog show | grep -c raw_tracepoint || true").stdout.strip()


@pytest.mark.machines(*BPF_MACHINES)
def test_auto_takes_it_and_keeps_no_capability_for_it(ipid, kernel, guest):
    assert backend(ipid) == ("bpf", None)
    assert kernel.tracing() == ["bpf"]
    sets = guest.run(f"grep -h ^CapPrm /proc/{ipid.property('MainPID')}/task/*/status").stdout
    kept = {int(line.split()[1], 16) for line in sets.splitlines()}
    assert not any(each & (1 << CAP_BPF | 1 << CAP_PERFMON) for each in kept)


@pytest.mark.machines("6.1")
def test_an_older_kernel_stays_on_tracefs_and_says_why(ipid):
    name, note = backend(ipid)
    assert name == "tracefs"
    assert "Linux 6.5" in note
    assert not ipid.ask(f"top {ipid.from_now()} --kind fault")["coverage"]["complete"]


@pytest.mark.parametrize("count", [3000, pytest.param(200_000, marks=pytest.mark.long)])
@needs.X86
def test_totals_are_exact_past_a_full_ring(stopped_ipid, kernel, guest, cpu, count):
    ipid = stopped_ipid
    ipid.add_config("[Daemon]\nBufferSize=32K\n" if count < 100_000 else "")
    guest.run("""
        mkdir -p /run/systemd/system/ipid.service.d
        printf '[Service]\\nWatchdogSec=0\\n' >/run/systemd/system/ipid.service.d/patient.conf
        systemctl daemon-reload
    """)
    ipid.systemctl("start")
    guest.run("rm -r /run/systemd/system/ipid.service.d; systemctl daemon-reload")
    kernel.spin(cpu)
    before = kernel.settled_ipis(cpu)
    window, daemon = f"{ipid.from_now()} --cpu {cpu}", ipid.property("MainPID")

    send = f"ipid-workload msr --count {count} --cpu {cpu} --name unread"
    guest.run(f"kill -STOP {daemon}; {send}; kill -CONT {daemon}", timeout=600)

    assert kernel.ipis(cpu) - before == count
    answer = ipid.ask(f"top {window} --by kind,comm")
    assert pick(answer["rows"], "kind", "comm") == [("call", "[other]"), ("call", "unread")]
    assert total(answer["rows"]) == total(answer["rows"], "ipis") == count
    assert answer["coverage"]["lost_events"] > 0
    assert answer["coverage"]["untraced_ipis"] == 0
    window = f"{ipid.from_now()} --cpu {cpu}"
    kernel.send("msr", 5, cpu=cpu, name="afterwards")
    assert pick(ipid.top(window), "comm", "hits") == [("afterwards", 5)]
    kernel.stop_spinners()
    ipid.systemctl("stop")


@pytest.mark.machines(*BPF_MACHINES)
@needs.X86
def test_a_storm_keeps_its_specific_cause(ipid, kernel, cpu):
    window = ipid.from_now()
    kernel.send("munmap", 6000, cpu=cpu, name="stormy")

    rows = ipid.top(f"{window} --comm stormy --cause tlb-munmap")
    assert total(rows) == 6000


@pytest.mark.machines("6.12", "6.18", "newest")
def test_each_page_fault_is_a_hit(ipid, guest, cpu):
    program = "import mmap, sys; m = mmap.mmap(-1, 1 << 24); m.madvise(mmap.MADV_NOHUGEPAGE)\n"
    program += "input(); m[: int(sys.argv[1]) << 12 : 4096] = bytes(int(sys.argv[1]))"
    window = ipid.from_now()
    script = f"""
        exec 3> >(exec taskset -c {cpu} python3 -c '{program}; input()' 500)
        faults() {{ until grep -q pipe_read /proc/$!/wchan; do sleep 0.1; done
            cut -d' ' -f10 /proc/$!/stat; date +%s.%6N; }}
        faults; sleep 1; echo >&3; sleep 0.3; faults; sleep 1; echo >&3
    """
    before, since, after, until = guest.run(script).stdout.split()

    assert int(after) - int(before) >= 500
    rows = ipid.top(f"--since @{since} --until @{until} --kind fault --by comm,victim,cause")
    assert pick(rows, "comm", "victim", "cause", "hits", "stolen_ns") == [
        ("python3", "python3", "page-fault", int(after) - int(before), None)
    ]
    assert not ipid.top(f"{window} --function page_fault")


@needs.SILENT_SANDBOX
def test_a_change_of_source_waits_for_a_stop_which_leaves_nothing(ipid, kernel, guest, cpu):
    kernel.spin(cpu)
    before = kernel.settled_ipis(cpu)
    ipid.configure("[Daemon]\nSource=tracefs\n")
    assert kernel.ipis(cpu) == before
    assert backend(ipid) == ("bpf", "The change to tracefs waits for a stop and a start")

    kernel.stop_spinners()
    ipid.systemctl("stop")
    assert kernel.tracing() == []
    eventually(lambda: programs(guest) == "0", "the end of the programs")
    ipid.systemctl("start")
    assert backend(ipid) == ("tracefs", None)

    ipid.unconfigure()
    assert backend(ipid) == ("tracefs", "The change to BPF waits for a stop and a start")
    ipid.systemctl("stop")


@pytest.mark.long
def test_without_its_capabilities_it_falls_back_or_refuses(stopped_ipid, kernel, guest, scratch):
    run = f"setpriv --bounding-set -all,+syslog ipid --no-bus --duration 1s --db {scratch}/db"
    said = guest.run(f"{run} 2>&1").stdout
    assert "through tracefs" in said
    assert "CAP_BPF" in said

    stopped_ipid.add_config("[Daemon]\nSource=bpf\n")
    refused = guest.run(run, check=False)
    assert (refused.status, "Source=bpf cannot be used" in refused.stderr) == (1, True)
    assert kernel.tracing() == []


@pytest.mark.long
def test_a_service_that_cannot_have_its_source_is_not_restarted(stopped_ipid, guest):
    folder = "/run/systemd/system/ipid.service.d"
    stopped_ipid.add_config("[Daemon]\nSource=bpf\n")
    guest.write(f"{folder}/test.conf", "[Service]\nCapabilityBoundingSet=~CAP_BPF\n")
    try:
        assert guest.run("systemctl daemon-reload; systemctl start ipid", check=False).status != 0
        eventually(lambda: stopped_ipid.property("ActiveState") == "failed", "the failure")
        assert [stopped_ipid.property(p) for p in ("ExecMainStatus", "NRestarts")] == ["3", "0"]
    finally:
        guest.run(f"rm -r {folder}; systemctl daemon-reload")


@pytest.mark.long
@needs.X86
def test_removed_pins_lose_nothing_and_come_back(ipid, kernel, guest, cpu):
    window = ipid.from_now()
    guest.run(f"rm -r {PINS}")
    kernel.send("msr", 7, cpu=cpu, name="unpinned")
    ipid.systemctl("restart")

    answer = ipid.ask(f"top {window} --comm unpinned")
    assert (total(answer["rows"]), answer["coverage"]["complete"]) == (7, True)


def test_pins_of_no_use_do_not_bring_it_back(ipid, kernel, guest):
    ipid.configure("[Daemon]\nSource=tracefs\n")
    guest.run(f"rm {PINS}/bell; kill -KILL {ipid.property('MainPID')}")
    eventually(lambda: ipid.property("NRestarts") == "1", "the next daemon")
    ipid.systemctl("start")

    assert backend(ipid) == ("tracefs", None)
    assert kernel.tracing() == ["ipid", "ipid-noise"]
    ipid.systemctl("stop")


@pytest.mark.long
@needs.X86
def test_hits_that_a_killed_daemon_left_uncounted_come_with_their_loss(
    stopped_ipid, kernel, guest, cpu
):
    ipid = stopped_ipid
    ipid.add_config("[Daemon]\nBufferSize=32K\n")
    ipid.systemctl("start")
    window, daemon = f"{ipid.from_now()} --cpu {cpu} --kind call", ipid.property("MainPID")
    send = f"ipid-workload msr --count 3000 --cpu {cpu} --name orphaned"
    guest.run(f"kill -STOP {daemon}; {send}; kill -KILL {daemon}")
    eventually(lambda: ipid.property("NRestarts") == "1", "the next daemon")
    ipid.systemctl("start")

    answer = ipid.ask(f"top {window} --by comm")
    counted = [row for row in answer["rows"] if row["comm"] in ("orphaned", "[other]")]
    assert (len(counted), total(counted)) == (2, 3000)
    assert answer["coverage"]["lost_events"] > 0
    ipid.systemctl("stop")


# A timer of CPU 0 wakes this on another CPU, so the IPI is sent from an interrupt.
WOKEN_BY_TIMER = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
timer = libc.timerfd_create(1, 0)
if os.fork():
    os.sched_setaffinity(0, [int(sys.argv[1])])
    for _ in range(20000):
        os.read(timer, 8)
    os.kill(0, 15)
while True:
    libc.timerfd_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 100_000), None)
    libc.usleep(200)
"""


@pytest.mark.long
@needs.X86
def test_a_send_in_the_middle_of_another_is_not_lost(ipid, guest, scratch, cpu):
    guest.write(f"{scratch}/woken.py", WOKEN_BY_TIMER)
    window = f"{ipid.from_now()} --cpu {cpu}"
    script = f"""
        setsid taskset -c 0 python3 {scratch}/woken.py {cpu} & sent=0
        while kill -0 $!; do
            taskset -c 0 ipid-workload msr --count 1000 --cpu {cpu} --name cut-into >/dev/null
            sent=$((sent + 1000))
        done; sleep 2; echo $sent
    """
    sent = int(guest.run(script, timeout=300).stdout)

    answer = ipid.ask(f"top {window} --comm cut-into --function __rdmsr_safe_on_cpu")
    assert (total(answer["rows"]), answer["coverage"]["untraced_ipis"]) == (sent, 0)


# Adds its argument to the first word of the pinned map.
CHANGE_VERSION = f"""
import ctypes, mmap, sys
path = ctypes.create_string_buffer(b"{PINS}/memory")
BPF, OBJ_GET = 321, 7
fd = ctypes.CDLL(None).syscall(BPF, OBJ_GET, (ctypes.c_uint64 * 2)(ctypes.addressof(path)), 16)
mmap.mmap(fd, 4096)[0] += int(sys.argv[1])
"""


@pytest.mark.long
@needs.X86
def test_a_version_with_another_layout_does_not_take_over_in_place(ipid, guest, scratch):
    guest.write(f"{scratch}/change.py", CHANGE_VERSION)
    guest.run(f"python3 {scratch}/change.py 1")
    running, _ = ipid.program()
    ipid.replace_program()
    ipid.systemctl("reload")
    guest.run(f"python3 {scratch}/change.py -1")

    assert (ipid.program()[0], backend(ipid)) == (running, ("bpf", None))
    assert "cannot take over the running BPF" in guest.run("journalctl -u ipid -n 9").stdout
    ipid.systemctl("reload")
    assert ipid.program()[0] != running
