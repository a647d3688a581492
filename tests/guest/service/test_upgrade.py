# SPDX-License-Identifier: GPL-2.0-or-later
"""From the last release to this build: its database, its tracing and its ipictl."""

import json

import pytest

from support import release
from support.kernel import INSTANCES
from support.service import DATABASE, assert_one_line_error, between, pick, since, total
from vm import product

pytestmark = pytest.mark.long

STATE = "/var/lib/ipid"
OLD_IPICTL = "/usr/local/bin/old-ipictl"
RULE = "[Rule upgrade]\nComm=upgrade-*\nHits=5\n"
VERBS = ("top", "why", "events", "alerts", "hist --of stolen", "hist --of time")


@pytest.fixture(scope="module")
def old_build():
    return release.build()


@pytest.fixture
def old_ipid(old_build, stopped_ipid, guest):
    """The released service, running, with an empty folder on a small disk of its own."""
    guest.run(f"""
        mkdir -p {STATE}
        mount -t tmpfs -o size=8m,mode=750,gid=$(getent group ipid | cut -d: -f3) small {STATE}
    """)
    try:
        guest.put(old_build / "ipictl", OLD_IPICTL)
        release.install(guest)
        stopped_ipid.configure(RULE)
        yield stopped_ipid
    finally:
        stopped_ipid.systemctl("stop")
        guest.run(f"umount {STATE}; rm -f {OLD_IPICTL}")
        product.install(guest)


def now(service):
    return service.ask("top --limit 1")["until_usec"]


def ask_old(guest, arguments):
    return json.loads(guest.run(f"{OLD_IPICTL} {arguments} --json").stdout)


def stored_format(guest):
    query = f"sqlite3.connect('{DATABASE}').execute('PRAGMA user_version').fetchone()[0]"
    return int(guest.run(f'python3 -c "import sqlite3; print({query})"').stdout)


def assert_same_rows(new, old):
    """But for the advice, which is the running version's."""
    keys = old["rows"][0].keys() - {"explanation", "remedy", "settings"}
    new_rows, old_rows = (
        [{key: row[key] for key in keys} for row in x["rows"]] for x in (new, old)
    )
    assert release.released_part(new_rows, old_rows) == old_rows
    assert new["coverage"]["complete"]


def test_a_restart_takes_over_and_the_old_ipictl_goes_on(old_ipid, guest, kernel, cpu):
    start = now(old_ipid)
    kernel.send("membarrier", 7, cpu=cpu, name="upgrade-old", victim="trader")
    window = f"{between(start, now(old_ipid))} --comm upgrade-old --victim trader"
    before = {verb: ask_old(guest, f"{verb} {window}") for verb in VERBS}
    assert stored_format(guest) == 1

    product.install(guest)
    old_ipid.systemctl("restart")
    kernel.send("membarrier", 11, cpu=cpu, name="upgrade-new", victim="trader")
    assert stored_format(guest) == 2
    for verb, answer in before.items():
        assert_same_rows(ask_old(guest, f"{verb} {window}"), answer)
        assert_same_rows(old_ipid.ask(f"{verb} {window}"), answer)

    both = ask_old(guest, f"top {since(start)} --function ipi_mb --victim trader")
    assert pick(both["rows"], "comm", "hits") == [("upgrade-new", 11), ("upgrade-old", 7)]
    assert both["coverage"]["complete"]
    assert ask_old(guest, "status")["source"] == "live"
    assert "upgrade" in [row["rule"] for row in ask_old(guest, "rules")["rows"]]
    assert cpu in [row["cpu"] for row in ask_old(guest, "cpus")["rows"]]
    assert "ipid_hits_total" in guest.run(f"{OLD_IPICTL} metrics").stdout
    gate = f"{OLD_IPICTL} check {window} --max-hits 0"
    assert guest.run(gate, check=False).status == 2

    refusal = guest.run(f"{OLD_IPICTL} top --db {DATABASE}", check=False)
    assert_one_line_error(refusal, "format 2", "upgrade")


@pytest.mark.sources("bpf")
def test_its_tracing_is_kept_until_a_stop_and_then_bpf_runs(old_ipid, guest, kernel, cpu):
    def backend():
        return old_ipid.ask("status")["backend"]

    kernel.spin(cpu)
    identity = f"stat -c '%i %z' {INSTANCES}/ipid"
    instance, start = guest.run(identity).stdout, now(old_ipid)
    product.install(guest)
    before = kernel.settled_ipis(cpu)
    reads = f"ipid-workload msr --count 10 --cpu {cpu} --name upgrade-across"
    script = f"""
        systemctl restart ipid & rounds=0
        while kill -0 $!; do {reads} >/dev/null; rounds=$((rounds + 1)); done; wait $!; echo $rounds
    """
    sent = 10 * int(guest.run(script).stdout)

    assert kernel.ipis(cpu) - before == sent > 0
    answer = old_ipid.ask(f"top {since(start)} --comm upgrade-across")
    assert (total(answer["rows"]), answer["coverage"]["complete"]) == (sent, True)
    assert (backend(), guest.run(identity).stdout) == ("tracefs", instance)

    kernel.stop_spinners()
    old_ipid.systemctl("stop")
    old_ipid.systemctl("start")
    assert (backend(), kernel.tracing()) == ("bpf", ["bpf"])


def test_on_a_full_disk_the_conversion_waits_for_room(old_ipid, guest, kernel, cpu):
    def count(name):
        return total(old_ipid.top(f"--comm {name} --function ipi_mb"))

    kernel.send("membarrier", 7, cpu=cpu, name="upgrade-stored")
    old_ipid.systemctl("stop")
    checksum = guest.run(f"cksum <{DATABASE}").stdout
    assert guest.run(f"cat /dev/zero >{STATE}/filler", check=False).status != 0
    product.install(guest)
    old_ipid.systemctl("start")
    kernel.send("membarrier", 11, cpu=cpu, name="upgrade-waits")

    assert count("upgrade-stored") == 7
    assert "waiting in memory" in " ".join(old_ipid.ask("top")["coverage"]["notes"])
    assert total(old_ipid.call("Counters", "1 cause s membarrier")[0]) == 11
    assert guest.run(f"cksum <{DATABASE}").stdout == checksum

    guest.run(f"rm {STATE}/filler")
    assert (count("upgrade-stored"), count("upgrade-waits")) == (7, 11)
    assert stored_format(guest) == 2
