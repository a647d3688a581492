# SPDX-License-Identifier: GPL-2.0-or-later
"""Something that the daemon uses hangs. It goes on counting, and answers."""

import json
from contextlib import contextmanager

import pytest

from support.kernel import INSTANCES
from support.service import pick, total
from support.waiting import eventually

EVERY_HIT = "[Rule each]\nComm=unlogged*\nHits=1\nCooldown=0\n"
# More than the journal's socket holds.
ALERTS = 700


def ask_soon(guest, arguments):
    return json.loads(guest.run(f"timeout 20 ipictl {arguments} --json").stdout)


@contextmanager
def journal_stopped(guest):
    pid = guest.run("systemctl show --value -p MainPID systemd-journald").stdout.strip()
    guest.run(f"kill -STOP {pid}")
    try:
        yield
    finally:
        guest.run(f"kill -CONT {pid}")


@contextmanager
def hanging(ipid, guest, path):
    """For the daemon alone, opening the file waits: it is a pipe that no one writes to."""
    in_daemon = f"nsenter -t {ipid.property('MainPID')} -m"
    guest.run(f"mkfifo /run/hanging; {in_daemon} mount --bind /run/hanging {path}")
    try:
        yield
    finally:
        guest.run(f"{in_daemon} umount -l {path}; : <>/run/hanging; rm /run/hanging")


def test_the_journal_takes_nothing(ipid, kernel, guest, cpu):
    ipid.configure(EVERY_HIT)
    window = ipid.from_now()
    with journal_stopped(guest):
        kernel.send("msr", ALERTS, cpu=cpu, name="unlogged")
        assert total(ask_soon(guest, f"top {window} --comm unlogged")["rows"]) == ALERTS
        assert total(ask_soon(guest, f"alerts {window} --rule each")["rows"]) == ALERTS
    eventually(
        lambda: len(ipid.alerts("IPID_RULE=each", "IPID_COMM=unlogged")) == ALERTS, "the alerts", 60
    )


def test_the_symbols_cannot_be_read(ipid, kernel, guest, cpu):
    read_cpuid = f"dd if=/dev/cpu/{cpu}/cpuid of=/dev/null bs=16 count=3 status=none"
    window = ipid.from_now()
    try:
        with hanging(ipid, guest, "/proc/kallsyms"):
            guest.run(f"modprobe cpuid; {read_cpuid}")
            kernel.send("msr", 7, cpu=cpu, name="no-symbols")
            answer = ask_soon(guest, f"top {window} --comm dd,no-symbols --by comm,function")
    finally:
        guest.run("modprobe -r cpuid")
        ipid.systemctl("restart")
    assert {row["comm"]: (row["function"], row["hits"]) for row in answer["rows"]} == {
        "dd": (None, 3),
        "no-symbols": ("__rdmsr_safe_on_cpu", 7),
    }
    assert answer["coverage"]["complete"], answer


@pytest.mark.sources("tracefs")
def test_proc_does_not_answer_after_a_loss(ipid, guest, cpu, scratch):
    """After a repair, as after lost events, every task is looked up again."""

    def read_msr(count):
        window = ipid.from_now()
        guest.run(f"echo {count} >{scratch}/go; cat {scratch}/done")
        return ask_soon(guest, f"top {window} --function '__rdmsr*' --by comm")

    sender = f"""
import os
msr = os.open("/dev/cpu/{cpu}/msr", os.O_RDONLY)
while count := int(open("{scratch}/go").read()):
    for _ in range(count):
        os.pread(msr, 8, 0x10)
    open("{scratch}/done", "w").close()
"""
    guest.write(f"{scratch}/sender.py", sender)
    pid = guest.run(f"""
        cd {scratch}; mkfifo go done
        python3 sender.py >/dev/null 2>&1 & echo $!
    """).stdout.strip()
    try:
        with hanging(ipid, guest, f"/proc/{pid}/status"):
            guest.run(f"echo 0 >{INSTANCES}/ipid/tracing_on")
            eventually(
                lambda: ask_soon(guest, f"top {ipid.from_now()}")["coverage"]["complete"],
                "the repair",
                60,
            )
            answer = read_msr(9)
        assert pick(answer["rows"], "comm", "hits") == [(None, 9)]
        assert answer["coverage"]["complete"], answer
    finally:
        guest.run(f"kill {pid}")
        ipid.systemctl("restart")
