# SPDX-License-Identifier: GPL-2.0-or-later
"""Work behind a real-time task: who hangs, who merely waits, and how it is released."""

import pytest

from support.foreground import foreground
from support.service import pick
from support.waiting import eventually


def waiting(ipid, cpu, function):
    return [
        item for item in ipid.ask(f"why --cpu {cpu}")["waiting"] if item["function"] == function
    ]


def test_why_shows_a_hanging_sender_and_its_command_releases_it(ipid, kernel, guest, scratch, cpu):
    spinner = kernel.spin(cpu)
    with foreground(guest, scratch, "ipid-workload stat-refresh --name held >sender") as sender:
        try:
            (item,) = eventually(
                lambda: [i for i in waiting(ipid, cpu, "refresh_vm_stats") if i["sender_hangs"]],
                "the hanging sender",
            )
            assert pick([item], "comm", "pid", "victim") == [("held", sender.pid, "spinner")]
            text = guest.run(f"ipictl why --cpu {cpu}").stdout
            assert f"Still waiting on CPU {cpu}, behind spinner" in text
            assert item["release"] in text

            guest.run(item["release"])
            assert sender.wait() == (0, "")
            assert waiting(ipid, cpu, "refresh_vm_stats") == []
            guest.run(f"kill -0 {spinner}")
        finally:
            kernel.stop_spinners()


@pytest.mark.long
def test_work_that_merely_waits_is_only_a_notice(fresh_ipid, kernel, guest, cpu):
    """The last task of an IPC namespace leaves freeing it to a kworker of its CPU."""
    ipid, window = fresh_ipid, fresh_ipid.from_now()
    kernel.spin(cpu)
    guest.run(f"chrt --fifo 50 taskset -c {cpu} unshare --ipc true")

    query = f"alerts --rule waiting-work --function free_ipc {window}"
    rows = eventually(lambda: ipid.ask(query)["rows"], "the notice", 30)
    assert pick(rows, "cpu", "priority", "comm", "victim") == [(cpu, "notice", "true", "spinner")]
    assert pick(waiting(ipid, cpu, "free_ipc"), "sender_hangs", "victim") == [(False, "spinner")]
    assert ipid.ask(f"alerts --rule stuck-work {window}")["rows"] == []
