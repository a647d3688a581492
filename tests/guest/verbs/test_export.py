# SPDX-License-Identifier: GPL-2.0-or-later
"""A copy of the database leaves the sandboxed service as a descriptor."""

import pytest

from support.foreground import foreground
from support.service import DATABASE, assert_one_line_error, pick
from support.waiting import eventually

MEMBER = "setpriv --reuid member --regid member --init-groups"


@pytest.mark.long
def test_copies_of_the_running_service(ipid, kernel, guest, cpu, scratch):
    def hits_in(name):
        check = guest.run(f"sqlite3 -readonly {scratch}/{name} 'PRAGMA integrity_check'")
        assert check.stdout.strip() == "ok"
        return pick(ipid.top(f"--db {scratch}/{name} --comm copied --kind call --by cpu"), "hits")

    def has_copy():
        files = guest.run(f"ls -l /proc/{ipid.property('MainPID')}/fd /var/lib/ipid", check=False)
        return "ipid-copy" in files.stdout

    guest.run("id member || useradd --user-group --groups ipid member")
    kernel.send("msr", 7, cpu=cpu, name="copied")
    guest.run(f"{MEMBER} ipictl export --format db >{scratch}/first.db")
    kernel.send("msr", 5, cpu=cpu, name="copied")
    assert hits_in("first.db") == [(7,)]
    eventually(lambda: not has_copy(), "the first copy's end")

    # A member whose pipe is full holds the copy, until root has waited out the lease.
    writer = f"head -c 65536 /dev/zero; {MEMBER} ipictl export --format db 2>error"
    reader = "until [ -e go ]; do sleep 1; done; cat >rest"
    with foreground(guest, scratch, f"sh -c '({writer}) | ({reader})'"):
        eventually(has_copy, "a copy")
        again = guest.run(f"{MEMBER} ipictl export --format db", check=False)
        assert_one_line_error(again, "still being made or read")
        guest.run(f"ipictl export --output {scratch}/second.db")
        guest.run(f"touch {scratch}/go")
        eventually(
            lambda: "took its copy back" in guest.run(f"cat {scratch}/error").stdout, "the error"
        )
    assert hits_in("second.db") == [(12,)]

    assert_one_line_error(
        guest.run(f"ipictl export --output {DATABASE}", check=False), "input", status=2
    )
    eventually(lambda: not has_copy(), "the last copy's end")
    assert pick(ipid.top("--comm copied --kind call --by cpu"), "hits") == [(12,)]
