# SPDX-License-Identifier: GPL-2.0-or-later
"""Puts a build into the guest the way that an administrator installs it."""

import subprocess
import tempfile
from pathlib import Path

from . import paths
from .guest import Guest, GuestError
from .machines import AMD64, Arch


def build_for(arch: Arch, sanitized: bool = False) -> Path:
    """Brings the build that runs on `arch` up to date, and returns its folder."""
    if arch == AMD64:
        directory = paths.SANITIZED_BUILD if sanitized else paths.BUILD
    elif sanitized:
        raise GuestError(f"there is no sanitized build for {arch.debian_name}")
    else:
        directory = paths.BUILD.with_name(arch.debian_name)
    if subprocess.run([paths.TOP / "tools/build", directory.name], check=False).returncode != 0:
        raise GuestError("the build failed")
    return directory


def install_workload(guest: Guest, build: Path = paths.BUILD) -> None:
    guest.put(build / "tests/guest/ipid-workload", "/usr/local/bin/ipid-workload")


def install(guest: Guest, build: Path = paths.BUILD) -> None:
    """Leaves the service ready for `systemctl enable --now ipid`."""
    with tempfile.TemporaryDirectory() as stage:
        for command in (
            ["meson", "install", "-C", str(build), "--no-rebuild", "--destdir", stage],
            ["tar", "-C", stage, "--owner=0", "--group=0", "-cf", f"{paths.SHARE}/ipid.tar", "."],
        ):
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise GuestError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    guest.run("""
        tar -C / --keep-directory-symlink --no-overwrite-dir -xf /host/ipid.tar
        systemd-sysusers
        systemctl daemon-reload
        systemctl reload dbus
    """)
    install_workload(guest, build)
