# SPDX-License-Identifier: GPL-2.0-or-later
"""The root is clean and stays so, and the tools work with their own packages alone."""

import re
from pathlib import Path

import pytest

from support import clean_root
from vm import paths


def test_a_root_has_nothing_of_this_machine_or_of_an_earlier_run(monkeypatch):
    monkeypatch.setenv("CC", "from-outside")
    mounts = Path("/proc/self/mounts").read_text()
    is_clean = 'test ! -e /usr/bin/left -a ! -e left -a ! -e build -a -z "$CC" && ! type sqlite3'
    for _ in range(2):
        clean_root.output("build", is_clean, "touch /usr/bin/left left")
    assert not (paths.TOP / "left").exists()
    assert Path("/proc/self/mounts").read_text() == mounts


def test_the_status_is_the_commands():
    assert clean_root.run("build", "exit 7").returncode == 7


def test_exact_refuses_packages_that_the_command_did_not_ask_for():
    done = clean_root.run("--exact build guest", "tools/deps build")
    assert done.returncode == 1
    assert re.search("never asked for: .*qemu-system-x86", done.stderr)
    assert "meson" not in done.stderr


@pytest.mark.long
def test_the_quick_tests_need_only_their_own_packages():
    text = clean_root.output("--exact build test", "tools/test --quick")
    assert re.fullmatch(r"[1-9]\d* passed, 0 failed", text.splitlines()[-1])


@pytest.mark.long
def test_the_package_builds_with_only_its_own_packages():
    text = clean_root.output("--exact build package", 'dpkg-deb --field "$(tools/package)" Package')
    assert text == "ipid\n"
