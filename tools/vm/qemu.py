# SPDX-License-Identifier: GPL-2.0-or-later
"""Boots, reboots and ends the guest."""

import fcntl
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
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


def isolation_arguments(machine: Machine) -> str:
    cpus = machine.isolated
    if not machine.nohz_full:
        return f"isolcpus={cpus}"
    return f"isolcpus=nohz,domain,managed_irq,{cpus} nohz_full={cpus} rcu_nocbs={cpus}"


def kernel_arguments(machine: Machine) -> str:
    arch = machine.arch
    return (
        f"console={arch.console} agent.tty={arch.agent_tty} loglevel=5 systemd.show_status=error "
        f"{isolation_arguments(machine)} "
        f"irqaffinity=0 mitigations=off cryptomgr.notests audit=0 {arch.kernel_arguments} "
        f"{machine.kernel_arguments} "
        # khugepaged sends IPIs at moments of its own.
        "transparent_hugepage=never "
        # On PREEMPT_RT a long answer gets the agent's serial IRQ disabled as spurious. The port is
        # then polled, and every later command is slow.
        "noirqdebug "
        # At the same addresses, QEMU can reuse a program's translated code for its next run.
        "norandmaps"
    )


def shared_folder(tag: str, path: Path, options: str = "") -> list[str]:
    return ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none{options}"]


def command_line(machine: Machine) -> list[str]:
    arch = machine.arch
    kernel = built_by(*machine.kernel_command)
    modules = kernel.parent / "modules"
    initrd = built_by(
        "tools/vm/build-initrd", arch.debian_name, *([str(modules)] if modules.is_dir() else [])
    )
    counts = machine.counts_instructions
    accel = accelerator.EMULATION if counts else accelerator.choose(arch, kernel)
    cpu = arch.emulated_cpu if accel == accelerator.EMULATION else "max"
    listen = "server=on,wait=off"
    return [
        # The guest must not outlive a launcher that is killed.
        *("setpriv", "--pdeathsig", "KILL", f"qemu-system-{arch.uname}"),
        *("-machine", arch.board, "-accel", accel, "-cpu", cpu),
        *(("-icount", "shift=0,sleep=off") if counts else ()),
        *("-smp", str(machine.cpus), "-m", machine.memory, "-nodefaults", "-display", "none"),
        *("-kernel", str(kernel), "-initrd", str(initrd / "initrd.img")),
        *("-append", kernel_arguments(machine)),
        *("-drive", f"file={paths.DISK},format=qcow2,if=virtio,cache=unsafe", "-no-reboot"),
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
    """Two guests cannot share paths.RUN."""
    paths.CACHE.mkdir(parents=True, exist_ok=True)
    with paths.LOCK.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"waiting for another guest to end ({paths.LOCK})", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


class OwnedGuest(Guest):
    """A guest whose QEMU this process starts and ends."""

    def __init__(self, machine: Machine, more_options: Sequence[str]) -> None:
        super().__init__(machine)
        self._command = [*command_line(machine), *more_options]
        self._process: subprocess.Popen[bytes] | None = None

    def power_on(self, parameters: Sequence[str] = ()) -> None:
        """For this boot, `parameters` take the place of the kernel's with the same names."""
        command = self._command.copy()
        at = command.index("-append") + 1
        names = {parameter.partition("=")[0] for parameter in parameters}
        kept = [word for word in command[at].split() if word.partition("=")[0] not in names]
        command[at] = " ".join([*kept, *parameters])
        READY.unlink(missing_ok=True)
        paths.CONSOLE_LOG.write_text("")
        with paths.QEMU_LOG.open("w") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        deadline = time.monotonic() + BOOT_SECONDS
        while not READY.exists():
            if self._process.poll() is not None:
                raise GuestError(f"QEMU ended:\n{paths.QEMU_LOG.read_text()}{console_tail()}")
            if time.monotonic() > deadline or "Kernel panic" in console_tail():
                raise GuestError(f"the guest did not boot:\n{console_tail()}")
            time.sleep(0.1)

    def power_off(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def freeze(self, seconds: float) -> None:
        """Stops the whole machine for a while, as firmware or a hypervisor can."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(seconds)
        finally:
            self._process.send_signal(signal.SIGCONT)

    def reboot(self, parameters: Sequence[str] = ()) -> None:
        """Starts a new QEMU on the same disk: one that was reset emulates many times slower."""
        assert self._process
        self.run("(sleep 0.5; systemctl reboot) &")
        try:
            self._process.wait(BOOT_SECONDS)
        except subprocess.TimeoutExpired:
            raise GuestError(f"the guest did not shut down:\n{console_tail()}") from None
        self.power_on(parameters)


def prepare_run_folder(machine: Machine) -> None:
    recipe = (machine.arch.debian_name, *machine.more_packages)
    root = built_by("tools/vm/build-root", *recipe) / "root.img"
    shutil.rmtree(paths.RUN, ignore_errors=True)
    # The sockets give root in the guest, and through it this user's files in SHARE.
    paths.RUN.mkdir(mode=0o700)
    paths.SHARE.mkdir()
    shutil.copy(Path(__file__).with_name("agent.py"), paths.SHARE)
    overlay = ["-f", "qcow2", "-F", "raw", "-b", str(root), str(paths.DISK)]
    subprocess.run(["qemu-img", "create", "-q", *overlay], check=True)


@contextmanager
def boot(machine: Machine, more_options: Sequence[str] = ()) -> Iterator[OwnedGuest]:
    """`more_options` are QEMU's."""
    with machine_lock():
        prepare_run_folder(machine)
        guest = OwnedGuest(machine, more_options)
        try:
            guest.power_on()
            yield guest
        finally:
            guest.power_off()
            paths.DISK.unlink()
