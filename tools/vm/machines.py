# SPDX-License-Identifier: GPL-2.0-or-later
"""The machines that a guest can be. A new kernel or CPU layout is one row of MACHINES."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Arch:
    debian_name: str
    uname: str
    board: str
    emulated_cpu: str
    console: str
    # The agent's port: how QEMU adds it, and what the guest calls it.
    agent_device: str
    agent_tty: str
    kernel_arguments: str


AMD64 = Arch("amd64", "x86_64", "pc", "max", "ttyS0", "isa-serial", "ttyS1", "tsc=reliable")
# Later models authenticate pointers, which is slow to emulate.
ARM64 = Arch("arm64", "aarch64", "virt", "cortex-a72", "ttyAMA0", "pci-serial", "ttyS0", "")


@dataclass(frozen=True)
class Machine:
    # A command, relative to the checkout, whose last line of output is the kernel image.
    # Its modules, if it has any, are in modules/RELEASE beside the image.
    kernel_command: tuple[str, ...]
    arch: Arch = AMD64
    cpus: int = 4
    isolated: str = "2-3"
    # Without it the boot has isolcpus= alone: no nohz_full= and no rcu_nocbs=.
    nohz_full: bool = True
    memory: str = "2G"
    kernel_arguments: str = ""
    # A nanosecond passes for each instruction of any CPU, and idle time is skipped.
    counts_instructions: bool = False
    # They give it a root file system of its own.
    more_packages: tuple[str, ...] = ()
    # Whether its kernel has what the BPF source needs.
    has_bpf: bool = True
    # Tests run on it only with --all.
    long: bool = False


def debian_kernel(series: str, flavour: str = "amd64") -> tuple[str, ...]:
    return ("tools/vm/fetch-kernel", series, flavour)


def backported_kernel(series: str) -> tuple[str, ...]:
    return (*debian_kernel(series), "trixie-backports")


MACHINES = {
    "6.12": Machine(debian_kernel("6.12")),
    "6.12-rt": Machine(debian_kernel("6.12", "rt-amd64")),
    "6.12-counted": Machine(debian_kernel("6.12"), counts_instructions=True, long=True),
    "6.12-tuned": Machine(
        debian_kernel("6.12"), nohz_full=False, more_packages=("tuned",), long=True
    ),
    "6.12-broker": Machine(debian_kernel("6.12"), more_packages=("dbus-broker", "rpm"), long=True),
    # CPU 2 is left for the kubelet to isolate.
    "6.12-containers": Machine(
        debian_kernel("6.12"),
        isolated="3",
        memory="3G",
        more_packages=("containerd", "runc", "containernetworking-plugins", "podman", "apparmor"),
        long=True,
    ),
    "6.12-libvirt": Machine(
        debian_kernel("6.12"),
        more_packages=("qemu-system-x86", "libvirt-daemon-system", "systemd-container"),
        long=True,
    ),
    "6.18": Machine(backported_kernel("6.18"), long=True),
    "newest": Machine(backported_kernel("newest"), long=True),
    "6.1": Machine(debian_kernel("6.1"), has_bpf=False),
    "patched": Machine(("kernel-patch/build",), has_bpf=False),
    # Four CPUs are online, as in the others, with an isolated one in each word of a CPU mask.
    "6.1-wide": Machine(
        debian_kernel("6.1"),
        cpus=66,
        isolated="63,65",
        kernel_arguments="maxcpus=2 late_cpus=63,65",
        has_bpf=False,
        long=True,
    ),
    "arm64": Machine(debian_kernel("6.12", "arm64"), ARM64, long=True),
}
DEFAULT_MACHINE = "6.12"
# Where both sources must give the same answers.
BPF_MACHINES = ("6.12", "6.12-rt", "6.18", "newest", "arm64")

# With dbus-daemon, and with dbus-broker.
BUS_MACHINES = ("6.12", "6.12-broker")

_SILENCE_KERNELS = ("6.12", "6.12-rt", "6.18", "newest")
_ISOLCPUS_MACHINES = {
    f"{name}-isolcpus": replace(MACHINES[name], nohz_full=False, long=True)
    for name in _SILENCE_KERNELS
}
MACHINES.update(_ISOLCPUS_MACHINES)
# Where ipid must send no IPI to a busy isolated CPU.
SILENCE_MACHINES = (*_SILENCE_KERNELS, *_ISOLCPUS_MACHINES)
