# SPDX-License-Identifier: GPL-2.0-or-later
"""The machines that a guest can be. A new kernel or CPU layout is one row of MACHINES."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    debian_name: str
    uname: str
    board: str
    console: str
    # The agent's port: how QEMU adds it, and what the guest calls it.
    agent_device: str
    agent_tty: str
    kernel_arguments: str


AMD64 = Arch("amd64", "x86_64", "pc", "ttyS0", "isa-serial", "ttyS1", "tsc=reliable")


@dataclass(frozen=True)
class Machine:
    # A command, relative to the checkout, whose last line of output is the kernel image.
    # Its modules, if it has any, are in modules/RELEASE beside the image.
    kernel_command: tuple[str, ...]
    arch: Arch = AMD64
    cpus: int = 4
    isolated: str = "2-3"
    memory: str = "2G"


def debian_kernel(metapackage: str) -> tuple[str, ...]:
    return ("tools/vm/fetch-kernel", metapackage)


MACHINES = {
    "6.12": Machine(debian_kernel("linux-image-6.12-amd64")),
}
DEFAULT_MACHINE = "6.12"
