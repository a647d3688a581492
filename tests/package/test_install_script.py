# SPDX-License-Identifier: GPL-2.0-or-later
"""tools/install, from a fresh clone, in a clean guest.

The guest has no compiler and no network. So the script's first two steps, tools/deps and
tools/build, run on the host, and do nothing in the guest's copy of the clone. The script itself
runs unchanged in the guest, with the host's meson.
"""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest

from support.installed import assert_does_the_main_job, clean_guest
from support.kernel import Kernel
from support.service import Service
from vm import paths

pytestmark = pytest.mark.long

INSTALL_SECONDS = 240


def run(*command):
    subprocess.run(command, check=True)


def test_installs_and_then_replaces_a_running_daemon(tmp_path):
    clone, archive = tmp_path / "ipid", tmp_path / "ipid.tar"
    run("git", "clone", "--quiet", paths.TOP, clone)
    run(clone / "tools/deps", "build")
    run(clone / "tools/build", "release")
    meson = shutil.which("meson"), Path(importlib.util.find_spec("mesonbuild").origin).parent
    # meson has noted the clone's path, so the guest gets it at the same one.
    run("tar", "-cPf", archive, "--exclude=.git", "--exclude=*.[ao]", clone, *meson)

    with clean_guest() as guest:
        ipid, kernel = Service(guest), Kernel(guest)
        guest.put(archive, "/root/ipid.tar")
        guest.run(
            f"""
            tar -xPf /root/ipid.tar --no-same-owner
            ln -sf /bin/true {clone}/tools/deps
            ln -sf /bin/true {clone}/tools/build
            {clone}/tools/install
            mv {clone} /root/out-of-reach
            """,
            timeout=INSTALL_SECONDS,
        )
        assert_does_the_main_job(guest)

        window, daemon, old_program = ipid.from_now(), ipid.property("MainPID"), ipid.program()[0]
        # meson installs only what is newer.
        guest.run("touch -d 2020-01-01 /usr/bin/ipid")
        guest.run(f"mv /root/out-of-reach {clone}; {clone}/tools/install", timeout=INSTALL_SECONDS)
        running, on_disk = ipid.program()
        assert running == on_disk != old_program
        assert ipid.property("MainPID") == daemon
        assert ipid.ask(f"top {window}")["coverage"]["complete"]
        assert kernel.tracing() in (["bpf"], ["ipid", "ipid-noise"])
