# SPDX-License-Identifier: GPL-2.0-or-later
"""The life of the Debian package on one machine. Each test starts where the one before ended."""

import json
import re
import subprocess

import pytest

from support.installed import assert_does_the_main_job, clean_guest, unit_state
from support.service import DATABASE, Service, pick, total
from support.waiting import eventually

DPKG_SECONDS = 240
# Prints the time of each read, on systemd's monotonic clock.
SENDER = """
import os, sys, time
open("/proc/self/comm", "w").write("steady")
msr = os.open(f"/dev/cpu/{sys.argv[1]}/msr", os.O_RDONLY)
times = []
while not os.path.exists("/run/stop"):
    os.pread(msr, 8, 0x10)
    times.append(time.monotonic_ns() // 1000)
    time.sleep(0.005)
print(times)
"""


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def next_package(package, tmp_path_factory):
    """The same files and scripts, under a higher version."""
    tree = tmp_path_factory.mktemp("next") / "ipid"
    output("dpkg-deb", "--raw-extract", package, tree)
    control = tree / "DEBIAN/control"
    control.write_text(re.sub("(?m)^Version: .*", r"\g<0>+next", control.read_text()))
    output("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree)
    return tree.with_suffix(".deb")


@pytest.fixture(scope="module")
def guest(package, next_package):
    with clean_guest() as booted:
        booted.put(package, "/root/first.deb")
        booted.put(next_package, "/root/next.deb")
        yield booted


@pytest.fixture
def ipid(guest):
    return Service(guest)


def dpkg(guest, arguments):
    result = guest.run(f"dpkg {arguments}", timeout=DPKG_SECONDS)
    assert not re.search("(?i)fail|error", result.stdout + result.stderr), result
    return result.stdout


def test_contents(package):
    """The guest's dpkg leaves documents out, so they are looked for here."""
    listing = output("dpkg-deb", "--contents", package)
    for path in (
        "man/man1/ipictl.1.gz",
        "man/man5/ipid.conf.5.gz",
        "man/man8/ipid.8.gz",
        "doc/ipid/ipid.conf",
        "doc/ipid/docs/configuration.md",
        "bash-completion/completions/ipictl",
        "zsh/vendor-completions/_ipictl",
    ):
        assert f" ./usr/share/{path}\n" in listing


def test_installing_starts_the_service(guest):
    dpkg(guest, "--install /root/first.deb")
    assert_does_the_main_job(guest)


@pytest.mark.long
def test_an_upgrade_leaves_no_gap_and_sends_no_ipi(guest, ipid, kernel):
    target, bystander = kernel.isolated
    for cpu in kernel.isolated:
        kernel.spin(cpu)
    kernel.settled_ipis(target)
    before = kernel.settled_ipis(bystander)
    window, old_program = ipid.from_now(), ipid.program()[0]
    guest.write("/run/sender.py", SENDER)
    guest.run(f"(python3 /run/sender.py {target} >/run/sent; touch /run/done) >/dev/null 2>&1 &")
    eventually(lambda: ipid.top("--comm steady"), "the sender's first hit", 60)

    # As in a version that had none.
    guest.run("systemctl stop ipid-unwinder.socket")
    dpkg(guest, "--install /root/next.deb")
    guest.run("systemctl is-active ipid-unwinder.socket")
    guest.run("touch /run/stop; until [ -e /run/done ]; do sleep 0.1; done")

    sent = json.loads(guest.run("cat /run/sent").stdout)
    log = guest.run("journalctl -b -q -u ipid -o json -g 'takes over|^Watching'").stdout
    down, up = (int(json.loads(line)["__MONOTONIC_TIMESTAMP"]) for line in log.splitlines()[-2:])
    answer = ipid.ask(f"top {window} --isolated")
    assert "+next" in guest.run("dpkg-query --show ipid").stdout
    running, on_disk = ipid.program()
    assert running == on_disk != old_program
    assert any(down < time < up for time in sent)
    assert answer["coverage"]["complete"], answer
    assert unit_state(guest, "ipid-exporter") == ["disabled", "inactive"]
    hits = pick(answer["rows"], "cpu", "cause", "comm", "hits")
    assert kernel.ipis(bystander) == before, str(hits)
    # RCU now and then nudges a CPU that it finds in the kernel, handling one of the sender's IPIs.
    but_nudges = [hit for hit in hits if hit[:2] != (target, "rcu-nudge")]
    assert but_nudges == [(target, "msr-read", "steady", len(sent))], str(hits)


@pytest.mark.long
def test_removal_ends_the_tracing_and_keeps_the_history(guest, kernel):
    guest.run("systemctl start ipid-exporter")
    kernel.send("msr", 19, cpu=kernel.isolated[0], name="last-words")
    dpkg(guest, "--remove ipid")

    assert guest.run("pgrep -x 'ipid|ipictl'", check=False).stdout == ""
    assert kernel.tracing() == kernel.probes() == []
    guest.run(f"test ! -e /usr/bin/ipid; test -s {DATABASE}")


@pytest.mark.long
def test_installing_again_finds_the_history(guest, ipid):
    dpkg(guest, "--install /root/next.deb")
    assert unit_state(guest, "ipid") == ["enabled", "active"]
    assert total(ipid.top("--comm installed --function ipi_mb")) == 37
    assert total(ipid.top("--comm last-words --function __rdmsr_safe_on_cpu")) == 19


@pytest.mark.long
def test_a_purge_clears_up_after_a_killed_daemon_and_keeps_the_history(guest, ipid, kernel):
    guest.write("/etc/ipid/ipid.conf", "[Daemon]\nRetention=2y\n")
    guest.write("/run/systemd/system/ipid.service.d/test.conf", "[Service]\nRestart=no\n")
    guest.run("cp /usr/bin/ipictl /root; systemctl daemon-reload; systemctl kill -s KILL ipid")
    eventually(lambda: ipid.property("ActiveState") == "failed", "the daemon's end")
    assert kernel.tracing() in (["bpf"], ["ipid", "ipid-noise"])

    assert "/var/lib/ipid is kept" in dpkg(guest, "--purge ipid")

    assert kernel.tracing() == []
    assert guest.run("find /etc/systemd /lib/systemd -name 'ipid*'").stdout == ""
    assert guest.run("find /etc/ipid -mindepth 1").stdout == "/etc/ipid/ipid.conf\n"
    question = f"top --db {DATABASE} --comm installed --function ipi_mb --json"
    assert total(json.loads(guest.run(f"/root/ipictl {question}").stdout)["rows"]) == 37
