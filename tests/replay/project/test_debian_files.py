# SPDX-License-Identifier: GPL-2.0-or-later
"""What debian/ repeats from elsewhere. tests/package/ builds and installs the package."""

import re
import subprocess

from vm import paths


def test_the_package_has_the_programs_version(ipid):
    version = ipid.text("--version").split()[1]
    assert (paths.TOP / "debian/changelog").read_text().startswith(f"ipid ({version}) ")


def test_the_package_builds_with_what_tools_deps_installs():
    listed = subprocess.check_output([paths.TOP / "tools/deps", "--list", "build"], text=True)
    field = (paths.TOP / "debian/control").read_text().split("Build-Depends:")[1].split("\nS")[0]
    declared = set(re.findall(r"(?m)^ ([^ ,]+)", field))
    implied = {"build-essential", "ninja-build"}
    assert declared >= set(listed.split()) - implied
