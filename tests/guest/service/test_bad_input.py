# SPDX-License-Identifier: GPL-2.0-or-later
"""A daemon that cannot work says why in one line, and leaves nothing behind."""

import pytest

from support.service import assert_one_line_error, pick

TRACEFS = "/sys/kernel/tracing"


def with_private_mounts(setup):
    return f"unshare --mount sh -ec '{setup}; exec \"$@\"' -"


# A prefix for the command, and the facts that the message must give.
OBSTACLES = {
    "no-tracefs": (
        # Without CAP_SYS_ADMIN, as under the unit, the daemon cannot mount it again.
        with_private_mounts(f"umount -l {TRACEFS} /sys/kernel/debug")
        + " setpriv --bounding-set -sys_admin",
        ["tracefs", "mount"],
    ),
    "no-permission": (
        "setpriv --reuid nobody --regid nogroup --clear-groups",
        ["root|permission"],
    ),
    "hidden-symbols": (
        "setpriv --bounding-set -syslog",
        ["kallsyms", "CAP_SYSLOG|kptr_restrict"],
    ),
}


@pytest.fixture
def refused(stopped_ipid, kernel, guest, scratch):
    """Runs a daemon that must not start, and returns its result."""

    def run(prefix="", options=""):
        before = guest.run(f"cd {scratch}; find . -type f -exec cksum {{}} +").stdout
        command = f"cd {scratch}; {prefix} ipid --no-bus --db own.db --duration 2s {options}"
        result = guest.run(command, check=False)
        assert kernel.tracing() == []
        assert guest.run(f"cd {scratch}; find . -type f -exec cksum {{}} +").stdout == before
        return result

    return run


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_an_unfit_environment(refused, obstacle):
    prefix, facts = OBSTACLES[obstacle]
    assert_one_line_error(refused(prefix), *facts)


def test_a_cpu_past_the_last(refused, guest):
    result = refused(options=f"--cpus {guest.machine.cpus + 5}")
    assert result.status in (1, 2)
    assert_one_line_error(result, str(guest.machine.cpus + 5), status=result.status)


def test_a_bad_config_line(refused, guest, scratch):
    guest.write(f"{scratch}/bad.conf", "[Daemon]\nStakcs=yes\n")
    assert_one_line_error(refused(options="--config bad.conf"), "bad.conf:2", "Stacks")


def test_a_file_that_is_no_database(refused, guest, scratch):
    guest.write(f"{scratch}/own.db", "a shopping list\n" * 100)
    assert_one_line_error(refused(), "own.db", "database")


def test_no_daemon(stopped_ipid, guest):
    assert_one_line_error(guest.run("ipictl top", check=False), "systemctl")


def test_a_second_daemon_leaves_the_first_alone(ipid, kernel, guest, scratch, cpu):
    second = guest.run(f"ipid --no-bus --db {scratch}/own.db --duration 2s", check=False)
    assert_one_line_error(second, "already|another")
    assert guest.run(f"ls -A {scratch}").stdout == ""

    kernel.send("msr", 5, cpu=cpu, name="after-second")
    assert pick(ipid.top("--comm after-second"), "cpu", "hits") == [(cpu, 5)]
