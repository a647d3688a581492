# SPDX-License-Identifier: GPL-2.0-or-later
"""Later Debian releases, with their newer compilers, libraries and packaging rules."""

import re

import pytest

from support import clean_root


@pytest.mark.long
@pytest.mark.parametrize("release", ["trixie", "sid"])
def test_it_builds_without_a_warning_and_passes_its_unit_tests(release):
    text = clean_root.output(
        f"--release {release} build",
        # The group `test` would bring a browser too.
        "(apt-get update && apt-get install -y libcmocka-dev) >&2",
        "tools/build",
        "meson configure build/normal | grep -E '^ +werror +true'",
        "meson test -C build/normal --no-rebuild --no-suite slow --print-errorlogs",
    )
    assert re.search(r"(?m)^Ok: +[1-9]", text), text


@pytest.mark.long
def test_the_package_passes_lintian_on_debian_13_and_enables_its_service():
    text = clean_root.output(
        "--release trixie build package",
        'deb=$(tools/package) && dpkg-deb --contents "$deb" && dpkg-deb --info "$deb" postinst',
    )
    assert " ./usr/lib/systemd/system/ipid.service\n" in text
    assert " ./lib/" not in text
    assert "deb-systemd-helper enable 'ipid.service'" in text
