# SPDX-License-Identifier: GPL-2.0-or-later
"""A build with -Dbpf=disabled."""

import subprocess

import pytest

from support.service import pick
from vm import paths

pytestmark = pytest.mark.long


def test_it_needs_no_libbpf_and_says_why_it_uses_tracefs(
    stopped_ipid, guest, kernel, cpu, tmp_path
):
    options = ["-Dbpf=disabled", "-Dtests=false", "-Dwerror=true", "--prefix=/usr"]
    subprocess.run(["meson", "setup", tmp_path, paths.TOP, *options], check=True)
    subprocess.run(["ninja", "-C", tmp_path, "ipid"], check=True)
    guest.put(tmp_path / "ipid", "/var/tmp/ipid-plain")
    assert "libbpf" not in guest.run("ldd /var/tmp/ipid-plain").stdout

    guest.run("cp /usr/bin/ipid /var/tmp/ipid-full")
    stopped_ipid.replace_program("/var/tmp/ipid-plain")
    try:
        stopped_ipid.systemctl("start")
        kernel.send("msr", 6, cpu=cpu, name="plain-build")
        assert pick(stopped_ipid.top("--comm plain-build"), "cpu", "hits") == [(cpu, 6)]
        status = stopped_ipid.ask("status")
        assert status["backend"] == "tracefs"
        assert "built without" in status["backend_note"]
    finally:
        stopped_ipid.systemctl("stop")
        stopped_ipid.replace_program("/var/tmp/ipid-full")
