# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest kernel's own view, and known noise. Nothing here asks ipid."""

import shlex
import time

TRACEFS = "/sys/kernel/tracing"
INSTANCES = f"{TRACEFS}/instances"
MCE_INTERVAL = "/sys/devices/system/machinecheck/machinecheck0/check_interval"
PINS = "/sys/fs/bpf/ipid"
# CAL, RES and IWI on x86, where TLB is a part of CAL. arm64 numbers its rows.
IPI_ROWS = ("Function call interrupts", "Rescheduling interrupts", "IRQ work interrupts")


def cpu_set(text):
    ranges = (part.partition("-") for part in text.strip().split(",") if part)
    return {cpu for low, _, high in ranges for cpu in range(int(low), int(high or low) + 1)}


class Kernel:
    def __init__(self, guest):
        self.guest = guest
        self.isolated = sorted(cpu_set(guest.machine.isolated))
        self._spinners = []

    def tune(self):
        """As on a tuned host: nothing takes an isolated CPU from a SCHED_FIFO task.

        The poll for machine checks is off too. It sends a busy CPU an IPI every five minutes.
        """
        self.guest.run(f"""
            if [ -e {MCE_INTERVAL} ]; then echo 0 >{MCE_INTERVAL}; fi
            echo -1 >/proc/sys/kernel/sched_rt_runtime_us
            for cpu in {" ".join(map(str, self.isolated))}; do
                for file in /sys/kernel/debug/sched/{{fair,ext}}_server/cpu$cpu/runtime; do
                    if [ -e $file ]; then echo 0 >$file; fi
                done
            done
        """)

    def let_rcu_threads_run(self):
        """On PREEMPT_RT without nohz_full, no grace period ends while they are kept from a CPU."""
        self.guest.run("for pid in $(pgrep '^rcuc/' || true); do chrt --fifo --pid 99 $pid; done")

    def send(self, mode, count, *, cpu, name, victim="victim"):
        """Runs a mode of tests/guest/workload.c and returns the sender's pid."""
        names = shlex.join(["--name", name, "--victim", victim])
        command = f"ipid-workload {mode} --count {count} --cpu {cpu} --fifo {names}"
        return int(self.guest.run(command).stdout)

    def spin(self, cpu, name="spinner", *, in_kernel=False, fifo=True):
        """Holds a CPU until the test ends. A mode that needs a thread there would hang.

        The task stays in user mode, or with `in_kernel` is mostly in system calls. Returns its pid.
        """
        mode = "spin-in-kernel" if in_kernel else "spin"
        policy = "--fifo" if fifo else ""
        command = f"ipid-workload {mode} --cpu {cpu} {policy} --victim {shlex.quote(name)}"
        pid = int(self.guest.run(command).stdout)
        self._spinners.append(pid)
        return pid

    def stop_spinners(self):
        while self._spinners:
            self.guest.run(f"kill -KILL {self._spinners.pop()}")

    def ipis(self, cpu):
        header, *rows = self.guest.run("cat /proc/interrupts").stdout.splitlines()
        column = header.split().index(f"CPU{cpu}") + 1
        return sum(int(row.split()[column]) for row in rows if row.endswith(IPI_ROWS))

    def counters(self, cpu, file="interrupts"):
        """The CPU's column of /proc/interrupts or /proc/softirqs, by each row's label."""
        header, *rows = map(str.split, self.guest.run(f"cat /proc/{file}").stdout.splitlines())
        column = header.index(f"CPU{cpu}") + 1
        return {row[0].rstrip(":"): int(row[column]) for row in rows if len(row) > len(header)}

    def interrupts(self, cpu):
        """All of them. TLB and PMI are parts of other rows; MCP and RTR are no interrupts."""
        rows = self.counters(cpu)
        return sum(rows[row] for row in rows.keys() - {"TLB", "PMI", "MCP", "RTR"})

    def settled_ipis(self, cpu):
        """The count once a second passes without one, as after a spinner's start."""
        count = self.ipis(cpu)
        for _ in range(20):
            time.sleep(1)
            previous, count = count, self.ipis(cpu)
            if count == previous:
                return count
        raise AssertionError(f"IPIs keep arriving on CPU {cpu}")

    def tracing(self):
        """The tracefs instances, and "bpf" if ipid has anything pinned."""
        return self.guest.run(f"ls {INSTANCES}; [ ! -e {PINS} ] || echo bpf").stdout.split()

    def probes(self):
        """Each kprobe event, as GROUP/NAME."""
        lines = self.guest.run(f"cat {TRACEFS}/kprobe_events").stdout.splitlines()
        return sorted(line.split()[0].partition(":")[2] for line in lines)

    def thread_cpus(self, pid):
        """Every CPU that some thread of the process may run on."""
        lists = self.guest.run(f"awk '/^Cpus_allowed_list/ {{print $2}}' /proc/{pid}/task/*/status")
        return cpu_set(",".join(lists.stdout.split()))
