# SPDX-License-Identifier: GPL-2.0-or-later
"""The live screen against the real service. tests/replay/verbs/test_screen.py has its keys."""

import pytest

from support.waiting import eventually


@pytest.mark.long
def test_hits_arrive_on_the_screen_across_restarts(guest, ipid, kernel, cpu, scratch):
    def wait_for(text):
        """The output holds only what changed, so each text has to be new in its place."""
        look = f"grep -aqF '{text}' {scratch}/screen"
        eventually(lambda: guest.run(look, check=False).status == 0, text, seconds=60)

    top = "stty rows 24 cols 100; ipictl top --comm onscreen* --by comm; echo status=$?"
    guest.run(f"""
        cd {scratch}
        mkfifo keys
        TERM=vt100 setsid script -qfc '{top}' screen <>keys >/dev/null 2>&1 &
    """)
    try:
        wait_for("no hits matched")
        kernel.send("membarrier", 90, cpu=cpu, name="onscreen-first")
        wait_for("onscreen-first")
        ipid.systemctl("restart")
        kernel.send("membarrier", 50, cpu=cpu, name="onscreen-second")
        wait_for("onscreen-second")
        ipid.systemctl("stop")
        wait_for("STALE")
        ipid.systemctl("start")
        kernel.send("membarrier", 10, cpu=cpu, name="onscreen-third")
        wait_for("onscreen-third")
    finally:
        guest.run(f"printf q 1<>{scratch}/keys")
    wait_for("status=0")
