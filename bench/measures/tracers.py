# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest with ipid installed, and the tracers that take turns in it."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from vm import paths, product, qemu
from vm.guest import Guest
from vm.machines import DEFAULT_MACHINE, MACHINES, Machine

PLAIN = MACHINES[DEFAULT_MACHINE]
COUNTING = replace(PLAIN, counts_instructions=True, more_packages=("bpftrace",))
# Only this kernel has the osnoise tracer.
COUNTING_RT = replace(MACHINES["6.12-rt"], counts_instructions=True)
INSTANCES = "/sys/kernel/tracing/instances"
TARGET = 2
ON_TRACEFS = "ipid on tracefs"
WITH_USER_STACKS = "ipid with user stacks"
SETTINGS = {
    "ipid": "Source=bpf",
    ON_TRACEFS: "Source=tracefs",
    WITH_USER_STACKS: "Source=bpf\nUserStacks=yes\nUserStackRate=1000",
}
PERF_ON_SENDS, PERF_WITH_DWARF = "perf record", "perf record --call-graph dwarf"
# Counts the senders of calls to the isolated CPUs, and times their interrupts.
BPFTRACE_SCRIPT = """
    tracepoint:csd:csd_queue_cpu /args->cpu >= 2/ { @senders[comm, args->func] = count(); }
    tracepoint:irq_vectors:call_function*_entry /cpu >= 2/ { @since[cpu] = nsecs; }
    tracepoint:irq_vectors:call_function*_exit /cpu >= 2/ { @ns = hist(nsecs - @since[cpu]); }
    interval:s:1 /!@said/ { printf("tracing\\n"); @said = 1; }
"""


@contextmanager
def booted(machine: Machine) -> Iterator[Guest]:
    with qemu.boot(machine) as guest:
        product.install(guest)
        guest.put(paths.BUILD / "bench/ipid-chores", "/usr/local/bin/ipid-chores")
        guest.run("""
            echo -1 >/proc/sys/kernel/sched_rt_runtime_us
            for file in /sys/kernel/debug/sched/fair_server/cpu[23]/runtime; do
                if [ -e $file ]; then echo 0 >$file; fi
            done
        """)
        yield guest


def munmaps(count: int) -> str:
    return f"ipid-workload munmap --count {count} --cpu {TARGET} --fifo --name storm"


class Tracers:
    """trace-cmd and perf record the events of sent hits that ipid does on tracefs, as filtered."""

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self.events: dict[str, str] = {}
        # Of each one's main process, in its latest run.
        self.peak_mib: dict[str, float] = {}
        with self.running(ON_TRACEFS):
            listing = guest.run(f"""
                cd {INSTANCES}/ipid
                for event in $(<set_event); do echo $event $(<events/${{event/://}}/filter); done
            """).stdout
        for event, _, condition in (line.partition(" ") for line in listing.splitlines()):
            self.events[event] = "" if condition == "none" else condition

    def _options(self, filter_option: str, but: str = "") -> str:
        words = []
        for event, condition in self.events.items():
            if event != but:
                words += ["-e", event, *([filter_option, condition] if condition else [])]
        return shlex.join(words)

    def _start_peer(self, command: str, sign_of_life: str) -> None:
        self.guest.run(
            f"""
            rm -f /run/peer.log
            env --default-signal=INT {command} >/run/peer.log 2>&1 & echo $! >/run/peer.pid
            until grep -qs '{sign_of_life}' /run/peer.log; do
                kill -0 $! || {{ cat /run/peer.log; exit 1; }}
                sleep 0.1
            done
            """,
            timeout=300,
        )

    def start(self, name: str) -> None:
        if name == "trace-cmd":
            options = f"-o /tmp/peer.dat -B peer {self._options('-f')}"
            self._start_peer(f"stdbuf -oL trace-cmd record {options}", "Hit Ctrl")
        elif name == "perf":
            # The kernel refuses perf this one, as its own samples would raise it.
            options = "-o /tmp/perf.data -a " + self._options(
                "--filter", "irq_vectors:irq_work_exit"
            )
            self._start_peer(f"perf record -D 1 {options}", "Events enabled")
        elif name in (PERF_ON_SENDS, PERF_WITH_DWARF):
            options = "-o /tmp/perf.data -a -m 1024 -e csd:csd_queue_cpu --filter 'cpu >= 2'"
            self._start_peer(f"{name} -D 1 {options}", "Events enabled")
        elif name == "bpftrace":
            self._start_peer(f"bpftrace -B none -e {shlex.quote(BPFTRACE_SCRIPT)}", "tracing")
        elif name == "rtla":
            self._start_peer(f"taskset -c 0 stdbuf -oL rtla osnoise top -c {TARGET}", "Noise")
        elif name != "none":
            self.guest.write("/etc/ipid/ipid.conf.d/bench.conf", f"[Daemon]\n{SETTINGS[name]}\n")
            self.guest.run("systemctl reset-failed; systemctl start ipid", timeout=300)

    def stop(self, name: str) -> None:
        if name not in (*SETTINGS, "none"):
            # A peer takes most memory as it writes its file, at the end.
            script = """
                kill -INT $(</run/peer.pid)
                while grep -s VmHWM /proc/$(</run/peer.pid)/status; do sleep 0.05; done
                rm -f /tmp/peer.dat* /tmp/perf.data*
            """
        elif name != "none":
            script = """
                grep VmHWM /proc/$(systemctl show --value -p MainPID ipid)/status
                systemctl stop ipid
            """
        else:
            return
        peaks = self.guest.run(script, timeout=600).stdout.split()[1::3]
        self.peak_mib[name] = max(map(int, peaks), default=0) / 1024

    @contextmanager
    def running(self, name: str) -> Iterator[None]:
        self.start(name)
        yield
        self.stop(name)

    @staticmethod
    def pids(name: str) -> str:
        """For the shell. trace-cmd has a process for each CPU."""
        is_peer = name not in SETTINGS
        main = "$(</run/peer.pid)" if is_peer else "$(systemctl show --value -p MainPID ipid)"
        return "" if name == "none" else f"{main} $(pgrep -P {main} || true)"
