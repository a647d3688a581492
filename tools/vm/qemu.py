# SPDX-License-Identifier: GPL-2.0-or-later
"""Boots, reboots and ends the guest."""

import fcntl
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import accelerator, paths
from .guest import Guest, GuestError, console_tail
from .machines import Machine

BOOT_SECONDS = 300
READY = paths.SHARE / "ready"


def built_by(script: str, *arguments: str) -> Path:
    """Runs a script that fills the cache and prints a path last."""
    done = subprocess.run(
        [paths.TOP / script, *arguments], stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode != 0:
        raise GuestError(f"{script} failed")
    return Path(done.stdout.splitlines()[-1])


def kernel_arguments(machine: Machine) -> str:
    isolated, arch = machine.isolated, machine.arch
    return (
        f"console={arch.console} agent.tty={arch.agent_tty} quiet systemd.show_status=error "
        f"isolcpus=nohz,domain,managed_irq,{isolated} nohz_full={isolated} rcu_nocbs={isolated} "
        f"irqaffinity=0 mitigations=off cryptomgr.notests audit=0 {arch.kernel_arguments} "
        # Probing devices is a third of the boot, and goes on loading modules after it.
        "systemd.mask=systemd-udev-trigger.service"
    )


def shared_folder(tag: str, path: Path, options: str = "") -> list[str]:
    return ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none{options}"]


def command_line(machine: Machine) -> list[str]:
    arch = machine.arch
    kernel = built_by(*machine.kernel_command)
    modules = kernel.parent / "modules"
    initrd = built_by("tools/vm/build-initrd", *([str(modules)] if modules.is_dir() else []))
    root = built_by("tools/vm/build-root", arch.debian_name)
    listen = "server=on,wait=off"
    return [
        # The guest must not outlive a launcher that is killed.
        *("setpriv", "--pdeathsig", "KILL", f"qemu-system-{arch.uname}"),
        *("-machine", arch.board, "-accel", accelerator.choose(arch, kernel), "-cpu", "max"),
        *("-smp", str(machine.cpus), "-m", machine.memory, "-nodefaults", "-display", "none"),
        *("-kernel", str(kernel), "-initrd", str(initrd / "initrd.img")),
        *("-append", kernel_arguments(machine)),
        *("-drive", f"file={root / 'root.img'},format=raw,if=virtio,snapshot=on"),
        "-chardev",
        f"socket,id=console,path={paths.CONSOLE_SOCKET},{listen},logfile={paths.CONSOLE_LOG}",
        *("-serial", "chardev:console"),
        *("-chardev", f"socket,id=agent,path={paths.AGENT_SOCKET},{listen}"),
        *("-device", f"{arch.agent_device},chardev=agent"),
        *shared_folder("host", paths.SHARE),
        *(shared_folder("modules", modules, ",readonly=on") if modules.is_dir() else []),
    ]


@contextmanager
def machine_lock() -> Iterator[None]:
    """Two guests at once would starve each other, and share paths.RUN."""
    paths.CACHE.mkdir(parents=True, exist_ok=True)
    with paths.LOCK.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"waiting for another guest to end ({paths.LOCK})", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class OwnedGuest(Guest):
    """A guest whose QEMU this process started."""

    def __init__(self, machine: Machine, process: subprocess.Popen[bytes]) -> None:
        super().__init__(machine)
        self._process = process

    def wait_for_agent(self) -> None:
        deadline = time.monotonic() + BOOT_SECONDS
        while not READY.exists():
            if self._process.poll() is not None:
                raise GuestError(f"QEMU ended:\n{paths.QEMU_LOG.read_text()}")
            if time.monotonic() > deadline or "Kernel panic" in console_tail():
                raise GuestError(f"the guest did not boot:\n{console_tail()}")
            time.sleep(0.1)

    def reboot(self) -> None:
        """The disk keeps its changes until QEMU ends."""
        READY.unlink()
        self.run("(sleep 0.5; systemctl reboot) &")
        self.wait_for_agent()


@contextmanager
def boot(machine: Machine) -> Iterator[OwnedGuest]:
    with machine_lock():
        command = command_line(machine)
        shutil.rmtree(paths.RUN, ignore_errors=True)
        # The sockets give root in the guest, and through it this user's files in SHARE.
        paths.RUN.mkdir(mode=0o700)
        paths.SHARE.mkdir()
        paths.CONSOLE_LOG.touch()
        shutil.copy(Path(__file__).with_name("agent.py"), paths.SHARE)
        with paths.QEMU_LOG.open("w") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            guest = OwnedGuest(machine, process)
            guest.wait_for_agent()
            yield guest
        finally:
            process.kill()
            process.wait()
