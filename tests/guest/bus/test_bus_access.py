# SPDX-License-Identifier: GPL-2.0-or-later
"""Root and the group ipid may ask; no one else may. No answer holds a kernel address."""

import json
import re
import time
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.foreground import foreground
from support.service import BUS_TARGET, DATABASE, assert_one_line_error, pick
from support.waiting import eventually
from vm import paths
from vm.machines import BUS_MACHINES

STRANGER = "setpriv --reuid nobody --regid nogroup --clear-groups"
MEMBER = "setpriv --reuid member --regid member --init-groups"
INTERFACE = paths.TOP / "dbus/io.ipid1.xml"
# Every other method is a query. These are in an order in which they succeed.
FOR_ROOT = {
    "SetRule": "'sa{sv}' access 1 Hits u 5",
    "RemoveRule": "s access",
    "Mute": "'a{sv}' 1 duration_ns t 0",
}
# In hexadecimal, and as an unsigned or a signed number.
ADDRESS = re.compile(r"\b(0x)?ff[0-9a-f]{14}\b|\b18446744\d{12}\b|-[12]\d{9}\b")
UNIT_DROP_IN = "/run/systemd/system/ipid.service.d/symbols.conf"
SITE_CAUSES = "/etc/ipid/causes.d/test.conf"


def methods(xml):
    """Each method's name, and the signature of its arguments."""
    return {
        method.get("name"): "".join(a.get("type") for a in method if a.get("direction") == "in")
        for method in ElementTree.fromstring(xml).iterfind("*[@name='io.ipid1.Monitor']/method")
    }


def queries():
    """busctl's arguments for each."""
    empty = {"": "", "a{sv}": "'a{sv}' 0"}
    documented = methods(INTERFACE.read_text()).items()
    least = {name: empty[signature] for name, signature in documented if name not in FOR_ROOT}
    return least | {"Explain": f"'a{{sv}}' 1 at_usec t {(int(time.time()) - 1) * 10**6}"}


@pytest.fixture
def member(guest):
    guest.run("id member || useradd --user-group --groups ipid member")
    return MEMBER


def test_a_stranger_is_refused_and_told_of_the_group(ipid, guest):
    assert_one_line_error(guest.run(f"{STRANGER} ipictl top", check=False), "group")


def test_a_member_of_the_group_may_query(ipid, kernel, guest, cpu, member):
    kernel.send("msr", 6, cpu=cpu, name="for-member")
    answer = json.loads(guest.run(f"{member} ipictl top --comm for-member --json").stdout)
    assert pick(answer["rows"], "cpu", "hits") == [(cpu, 6)]


def test_an_unknown_query_key_is_an_error(ipid, guest):
    call = guest.run(f"busctl call {BUS_TARGET} Top 'a{{sv}}' 1 colour s red", check=False)
    assert call.status != 0
    assert "colour" in call.stderr


@pytest.mark.long
@pytest.mark.machines(*BUS_MACHINES)
def test_who_may_call_each_method(ipid, guest, member):
    served = guest.run("busctl introspect --xml-interface io.ipid1 /io/ipid1").stdout
    assert methods(served) == methods(INTERFACE.read_text())
    # The daemon's unique name must be no way round the policy.
    owner = (
        "org.freedesktop.DBus /org/freedesktop/DBus org.freedesktop.DBus GetNameOwner s io.ipid1"
    )
    by_unique_name = BUS_TARGET.replace(
        "io.ipid1", guest.run(f"busctl call {owner}").stdout[2:-1], 1
    )

    def outcome(who, target, method, arguments):
        call = guest.run(f"{who} busctl -q call {target} {method} {arguments}", check=False)
        return "denied" if "Access denied" in call.stderr else call.stderr or "allowed"

    for method, arguments in (queries() | FOR_ROOT).items():
        assert [
            outcome(STRANGER, BUS_TARGET, method, arguments),
            outcome(STRANGER, by_unique_name, method, arguments),
            outcome(member, BUS_TARGET, method, arguments),
            outcome("", BUS_TARGET, method, arguments),
        ] == ["denied", "denied", "denied" if method in FOR_ROOT else "allowed", "allowed"], method


@pytest.mark.long
@pytest.mark.machines(*BUS_MACHINES)
def test_who_hears_an_alert(ipid, kernel, guest, cpu, scratch, member):
    def heard(name):
        lines = guest.run(f"cat {scratch}/{name}/heard").stdout.splitlines()
        return [json.loads(line)["comm"] for line in lines[1:]] if lines else None

    ipid.configure("[Rule heard]\nComm=overheard\nHits=1\n[Rule isolated-ipi]\nEnabled=no\n")
    guest.put(paths.TOP / "tests/support/listener.py", f"{scratch}/listener.py")
    with ExitStack() as listeners:
        for name, who in {"stranger": STRANGER, "member": member, "root": ""}.items():
            guest.run(f"mkdir {scratch}/{name}")
            command = f"{who} python3 ../listener.py overheard >heard"
            listeners.enter_context(foreground(guest, f"{scratch}/{name}", command))
            eventually(lambda name=name: heard(name) == [], "the subscription", seconds=60)
        kernel.send("msr", 1, cpu=cpu, name="overheard")
        assert eventually(lambda: heard("root"), "root's signal") == ["overheard"]
        assert eventually(lambda: heard("member"), "the member's signal") == ["overheard"]
        # Messages come in order, so the alert would be ahead of this signal, which all may hear.
        guest.run("busctl emit /io/ipid1 org.example.Test End")
        assert eventually(lambda: heard("stranger"), "the last signal") == [None]


@pytest.mark.long
@pytest.mark.machines(*BUS_MACHINES)
def test_who_may_read_the_database(ipid, kernel, guest, cpu, member):
    kernel.send("msr", 4, cpu=cpu, name="on-file")
    ipid.ask("status")
    folder = Path(DATABASE).parent
    modes = guest.run(f"find {folder} -printf '%y %m %u:%g\\n'").stdout.splitlines()
    assert set(modes) == {"d 750 root:ipid", "f 640 root:ipid"}

    read = f"ipictl top --db {DATABASE} --comm on-file --json"
    assert_one_line_error(guest.run(f"{STRANGER} {read}", check=False), "group ipid")
    rows = json.loads(guest.run(f"{member} {read}").stdout)["rows"]
    assert pick(rows, "cpu", "hits") == [(cpu, 4)]


@pytest.fixture
def without_msr_symbols(stopped_ipid, guest, scratch):
    """To the daemon, the functions that read an MSR are data, so their addresses have no name."""
    guest.write(UNIT_DROP_IN, f"[Service]\nBindReadOnlyPaths={scratch}/symbols:/proc/kallsyms\n")
    guest.write(
        SITE_CAUSES,
        "[Cause nameless]\nFunctions=-\nExplanation=None.\nRemedy=None.\nSettings=/proc/modules\n",
    )
    guest.run(f"sed -E '/msr|exec_single/s/ [tT] / d /' /proc/kallsyms >{scratch}/symbols")
    guest.run("systemctl daemon-reload")
    stopped_ipid.systemctl("start")
    yield stopped_ipid
    stopped_ipid.systemctl("stop")
    guest.run(f"rm {UNIT_DROP_IN} {SITE_CAUSES}; systemctl daemon-reload")


@pytest.mark.long
def test_no_kernel_address_is_shown_or_stored(without_msr_symbols, kernel, guest, cpu, member):
    ipid = without_msr_symbols
    kernel.spin(cpu)
    kernel.send("msr", 5, cpu=cpu, name="nameless")

    rows = ipid.ask("events --comm nameless --kind call")["rows"]
    assert pick(rows, "function", "callsite") == [(None, None)] * 5
    assert all("[unknown]" in row["stack"] for row in rows)
    (why,) = ipid.ask("why --comm nameless --kind call")["rows"]
    assert ADDRESS.search(guest.run("cat /proc/modules").stdout)
    assert "Live 0x????" in why["settings"][0]["value"]
    eventually(lambda: ipid.alerts("IPID_COMM=nameless"), "the alert")

    commands = [f"{member} busctl call {BUS_TARGET} {name} {a}" for name, a in queries().items()]
    # A restart stores its hand-over note too.
    ipid.systemctl("restart")
    commands += [
        "journalctl -b -q -u ipid -o export | grep -av ^_",
        f"sqlite3 -readonly {DATABASE} .dump",
    ]
    for command in commands:
        assert not ADDRESS.search(guest.run(command).stdout), command


def test_the_service_is_sandboxed(guest):
    report = guest.run("systemd-analyze security --no-pager ipid").stdout
    assert float(re.search(r"exposure level for ipid.service: ([\d.]+)", report)[1]) <= 2.5
