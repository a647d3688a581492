# SPDX-License-Identifier: GPL-2.0-or-later
"""Changing the rules of a running daemon: by a reload, and over the bus."""

import pytest

from support.foreground import foreground
from support.rules import bus_rules, remove_rule_command, set_rule_command, stored_alerts
from support.service import DROP_IN, pick, total
from support.waiting import eventually

IN_GROUP = "setpriv --reuid nobody --regid ipid --clear-groups"
OPEN_POLICY = "/etc/dbus-1/system.d/test.conf"
# busctl hides an error's name, and the text of a denial.
REMOVE = (
    "dbus-send --system --print-reply --dest=io.ipid1 /io/ipid1 io.ipid1.Monitor.RemoveRule string:"
)


def in_force(ipid, rule):
    return pick(ipid.ask(f"rules --rule {rule}")["rows"], "source", "hits")


def reload_with(ipid, rule, hits):
    ipid.add_config(f"[Rule {rule}]\nComm={rule}\nHits={hits}\n")
    ipid.systemctl("reload")
    eventually(lambda: in_force(ipid, rule) == [("config", hits)], "the reload")


def test_a_reload_leaves_no_gap(ipid, kernel, guest, scratch, cpu):
    pid, window = ipid.property("MainPID"), ipid.from_now()
    sender = f"""sh -c 'until [ -e enough ]; do
        ipid-workload msr --count 5 --cpu {cpu} --name steady; done' >runs"""

    with foreground(guest, scratch, sender) as steady:
        reload_with(ipid, "reloaded", 3)
        guest.run(f"touch {scratch}/enough")
        assert steady.wait() == (0, "")
    kernel.send("msr", 3, cpu=cpu, name="reloaded")

    runs = len(guest.run(f"cat {scratch}/runs").stdout.split())
    answer = ipid.ask(f"top --comm steady --function '__rdmsr*' {window}")
    assert total(answer["rows"]) == 5 * runs > 0
    assert answer["coverage"]["complete"], answer["coverage"]
    assert pick(stored_alerts(ipid, "reloaded"), "hits") == [(3,)]
    assert ipid.property("MainPID") == pid
    assert "old config stays" not in guest.run(f"journalctl -b -q -o cat _PID={pid}").stdout


def test_a_bad_config_is_refused_with_its_place(ipid, kernel, guest, cpu):
    """The unit checks the config first, so only a bare signal reaches the daemon's own check."""

    def complaints():
        return guest.run(f"journalctl -b -q -o cat -u ipid -g {DROP_IN}:3:", check=False).stdout

    reload_with(ipid, "kept", 2)
    ipid.add_config("[Rule kept]\nHits=50\nWindow=soon\n")
    assert guest.run("systemctl reload ipid", check=False).status != 0
    assert "soon" in eventually(complaints, "the check's complaint")
    guest.run(f"kill -HUP {ipid.property('MainPID')}")
    eventually(lambda: "the old config stays" in complaints(), "the daemon's complaint")

    kernel.send("msr", 2, cpu=cpu, name="kept")
    assert pick(stored_alerts(ipid, "kept"), "hits") == [(2,)]


@pytest.mark.long
def test_a_rule_from_the_bus_lasts_until_the_daemon_stops(ipid, kernel, guest, cpu):
    guest.run(set_rule_command("lasting", hits=4, COMM="lasting", Cooldown=0, new=False))
    assert "InvalidArgs" in guest.run(f"{REMOVE}never-set", check=False).stderr
    assert "Hits" in guest.run(set_rule_command("lasting", Hist=1), check=False).stderr
    reload_with(ipid, "bystander", 1)
    assert in_force(ipid, "lasting") == [("bus", 4)]

    kernel.send("msr", 4, cpu=cpu, name="lasting")
    assert pick(stored_alerts(ipid, "lasting"), "hits") == [(4,)]

    guest.run(remove_rule_command("bystander"))
    kernel.send("msr", 4, cpu=cpu, name="bystander")
    assert stored_alerts(ipid, "bystander") == in_force(ipid, "bystander") == []

    ipid.unconfigure()
    assert in_force(ipid, "lasting") == []


def test_only_root_changes_rules(ipid, guest):
    """The bus policy refuses a member of the group. Without the policy, the daemon does."""

    def refusal():
        setting = guest.run(f"{IN_GROUP} {set_rule_command('guarded', Hits=1)}", check=False)
        removing = guest.run(f"{IN_GROUP} {REMOVE}guarded", check=False)
        assert "denied" in setting.stderr
        assert "AccessDenied" in removing.stderr
        return removing.stderr

    with bus_rules(ipid, guarded={"Hits": 9}):
        assert "guarded" in guest.run(f"{IN_GROUP} ipictl rules; {IN_GROUP} ipictl alerts").stdout
        assert "only root" not in refusal()
        allow = '<policy context="mandatory"><allow send_destination="io.ipid1"/></policy>'
        guest.write(OPEN_POLICY, f"<busconfig>{allow}</busconfig>")
        try:
            guest.run("systemctl reload dbus")
            assert "only root" in refusal()
        finally:
            guest.run(f"rm {OPEN_POLICY}; systemctl reload dbus")
        assert in_force(ipid, "guarded") == [("bus", 9)]
