# SPDX-License-Identifier: GPL-2.0-or-later
"""Root and the group ipid may ask; no one else may."""

import json

from support.service import BUS_TARGET, assert_one_line_error, pick

STRANGER = "setpriv --reuid nobody --regid nogroup --clear-groups"
MEMBER = "setpriv --reuid member --regid member --init-groups"


def test_a_stranger_is_refused_and_told_of_the_group(ipid, guest):
    assert_one_line_error(guest.run(f"{STRANGER} ipictl top", check=False), "group")

    call = guest.run(f"{STRANGER} busctl call {BUS_TARGET} Status", check=False)
    assert call.status != 0
    assert "denied" in call.stderr


def test_a_member_of_the_group_may_query(ipid, kernel, guest, cpu):
    guest.run("useradd --user-group --groups ipid member")
    kernel.send("msr", 6, cpu=cpu, name="for-member")
    answer = json.loads(guest.run(f"{MEMBER} ipictl top --comm for-member --json").stdout)
    assert pick(answer["rows"], "cpu", "hits") == [(cpu, 6)]


def test_an_unknown_query_key_is_an_error(ipid, guest):
    call = guest.run(f"busctl call {BUS_TARGET} Top 'a{{sv}}' 1 colour s red", check=False)
    assert call.status != 0
    assert "colour" in call.stderr
