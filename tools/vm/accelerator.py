# SPDX-License-Identifier: GPL-2.0-or-later
"""Chooses between KVM and emulation."""

import os
import subprocess
from pathlib import Path

from . import paths
from .machines import Arch

# With a thread per CPU, QEMU 7.2 crashes a guest that patches its own code,
# as enabling a tracepoint does.
EMULATION = "tcg,thread=single"
PROBE_SECONDS = 8


def boots_under_kvm(arch: Arch, kernel: Path) -> bool:
    """A kernel with no root disk panics, which ends QEMU, within a second or two."""
    command = [
        f"qemu-system-{arch.uname}",
        *("-machine", arch.board, "-accel", "kvm", "-cpu", "max", "-m", "512M"),
        *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-kernel", str(kernel), "-append", f"console={arch.console} panic=-1"),
    ]
    try:
        probe = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False
    return b"Unable to mount root fs" in probe.stdout


def choose(arch: Arch, kernel: Path) -> str:
    if forced := os.environ.get("IPID_GUEST_ACCEL"):
        return EMULATION if forced == "tcg" else forced
    if os.uname().machine != arch.uname or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return EMULATION
    # Some nested hosts open /dev/kvm and still cannot run a kernel, so try one, once a boot.
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    verdict = paths.CACHE / "accelerator"
    if not verdict.exists() or not verdict.read_text().startswith(boot_id):
        verdict.write_text(f"{boot_id} {'kvm' if boots_under_kvm(arch, kernel) else EMULATION}")
    return verdict.read_text().split()[1]
