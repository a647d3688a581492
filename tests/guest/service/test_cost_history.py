# SPDX-License-Identifier: GPL-2.0-or-later
"""An answer about the past is judged by what could be seen then, whatever Cost= is now."""

from support.service import between, total


def test_a_filter_on_the_victim_goes_by_the_cost_setting_of_its_window(ipid, kernel, cpu):
    def record(cost):
        ipid.configure(f"[Daemon]\nCost={cost}\n")
        start = ipid.ask("top --limit 1")["until_usec"]
        kernel.send("membarrier", 9, cpu=cpu, name="then", victim="trader")
        return between(start, ipid.ask("top --limit 1")["until_usec"])

    def count(window):
        answer = ipid.ask(f"top {window} --comm then --function ipi_mb --victim trader")
        return total(answer["rows"]), answer["coverage"]["complete"]

    without, with_cost = record("no"), record("yes")
    assert (count(without), count(with_cost)) == ((0, False), (9, True))
    assert "Cost=no" in ipid.ask(f"why {without} --victim trader")["coverage"]["notes"][0]
    gate = f"ipictl check {without} --victim trader --max-hits 0"
    assert ipid.guest.run(gate, check=False).status == 3

    ipid.configure("[Daemon]\nCost=no\n")
    assert (count(without), count(with_cost)) == ((0, False), (9, True))
