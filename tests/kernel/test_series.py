# SPDX-License-Identifier: GPL-2.0-or-later
"""Each check of kernel-patch/check."""

import subprocess

import pytest

from vm import paths

pytestmark = pytest.mark.long

CHECK = paths.TOP / "kernel-patch/check"


@pytest.mark.parametrize("name", subprocess.check_output([CHECK, "--list"], text=True).split())
def test_series(name):
    done = subprocess.run([CHECK, name], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
