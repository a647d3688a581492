# SPDX-License-Identifier: GPL-2.0-or-later
"""The programs in examples/ do what they say."""

import pytest

from support.foreground import foreground
from support.rules import bus_rules
from support.waiting import eventually
from vm import paths

EXAMPLES = paths.TOP / "examples"


def test_the_python_client_prints_senders_and_then_alerts(ipid, kernel, guest, scratch, cpu):
    def output():
        return guest.run(f"cat {scratch}/output").stdout

    guest.put(EXAMPLES / "bus_client.py", f"{scratch}/client")
    kernel.send("msr", 7, cpu=cpu, name="py-before")
    member = "setpriv --reuid nobody --regid ipid --clear-groups"
    with (
        bus_rules(ipid, example={"Comm": "py-after", "Hits": 3}),
        foreground(guest, scratch, f"{member} ./client >output"),
    ):
        eventually(lambda: "Waiting for alerts" in output(), "the senders")
        assert f"CPU {cpu}: 7 hits from py-before, __rdmsr_safe_on_cpu\n" in output()
        kernel.send("msr", 3, cpu=cpu, name="py-after")
        eventually(lambda: f"example: 3 hits on CPU {cpu}" in output(), "the alert")


@pytest.mark.long
def test_the_busctl_client_reports_on_a_command(ipid, kernel, guest, scratch, cpu):
    guest.put(EXAMPLES / "busctl.sh", f"{scratch}/client")
    kernel.send("msr", 2, cpu=cpu, name="sh-before")
    output = guest.run(
        f"{scratch}/client ipid-workload msr --count 12 --cpu {cpu} --name sh-during"
    )

    assert f"CPU {cpu}: 12 hits from sh-during, __rdmsr_safe_on_cpu\n" in output.stdout
    assert f": 10 hits on CPU {cpu}" in output.stdout
    assert "hits from sh-before" not in output.stdout
    assert ipid.ask("rules --rule 'run-*'")["rows"] == []
