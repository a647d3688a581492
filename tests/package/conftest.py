# SPDX-License-Identifier: GPL-2.0-or-later
"""What is shipped is built once, from a fresh clone of the last commit."""

from pathlib import Path

import pytest

from support.kernel import Kernel
from vm import qemu


@pytest.fixture(scope="session")
def package(request):
    """tools/package fails on lintian's errors and warnings."""
    return Path(request.config.getoption("package") or qemu.built_by("tools/package"))


@pytest.fixture(scope="session")
def image(package):
    return qemu.built_by("tools/image", str(package))


@pytest.fixture
def kernel(guest):
    kernel = Kernel(guest)
    yield kernel
    kernel.stop_spinners()
