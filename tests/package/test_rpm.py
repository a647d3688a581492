# SPDX-License-Identifier: GPL-2.0-or-later
"""The RPM, on a guest that has dbus-broker. Each test starts where the one before ended."""

import re
import subprocess

import pytest

from support.installed import assert_does_the_main_job, clean_guest, unit_state
from support.service import DATABASE, Service
from vm import paths, qemu

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def package():
    """tools/rpm fails on rpmlint's errors and warnings."""
    return qemu.built_by("tools/rpm")


@pytest.fixture(scope="module")
def guest(package):
    with clean_guest("6.12-broker") as booted:
        booted.put(package, "/root/ipid.rpm")
        yield booted


def rpm(guest, arguments):
    """Debian's packages are not in rpm's database."""
    result = guest.run(f"rpm --force-debian --nodeps {arguments}", timeout=240)
    assert not re.search("(?i)fail|error", result.stdout + result.stderr), result


def test_each_program_has_its_page(package):
    files = subprocess.check_output(["rpm", "--query", "--list", "--package", package], text=True)
    assert {"/usr/share/man/man1/ipictl.1.gz", "/usr/share/man/man8/ipid.8.gz"} <= {*files.split()}


def test_it_needs_no_newer_libsystemd_than_it_says(package):
    needs = subprocess.check_output(
        ["rpm", "--query", "--requires", "--package", package], text=True
    )
    spec = (paths.TOP / "packaging/rpm/ipid.spec").read_text()
    newest = max(map(int, re.findall(r"LIBSYSTEMD_(\d+)", needs)))
    assert f"pkgconfig(libsystemd) >= {newest}\n" in spec


def test_it_needs_no_newer_meson_than_it_says(tmp_path):
    """meson warns of each feature that is newer than the project's meson_version."""
    subprocess.run(["meson", "setup", "--fatal-meson-warnings", tmp_path, paths.TOP], check=True)


def test_once_enabled_it_does_the_main_job(guest):
    rpm(guest, "--install /root/ipid.rpm")
    assert unit_state(guest, "ipid") == ["disabled", "inactive"]
    guest.run("pgrep -x dbus-broker; systemctl enable --now ipid")
    assert_does_the_main_job(guest)


def test_an_upgrade_leaves_no_gap(guest):
    ipid = Service(guest)
    window, old_program, pid = ipid.from_now(), ipid.program()[0], ipid.property("MainPID")
    rpm(guest, "--reinstall /root/ipid.rpm")

    running, on_disk = ipid.program()
    assert running == on_disk != old_program
    assert ipid.property("MainPID") == pid
    assert ipid.ask(f"top {window}")["coverage"]["complete"]


def test_removal_ends_the_tracing_and_keeps_the_history(guest, kernel):
    rpm(guest, "--erase ipid")
    assert kernel.tracing() == []
    guest.run(f"test ! -e /usr/bin/ipid; test -s {DATABASE}")
    assert guest.run("find /etc/systemd -name 'ipid*'").stdout == ""
