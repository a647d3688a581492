# SPDX-License-Identifier: GPL-2.0-or-later
"""Rules that a test sets over the bus, and the alerts that they raise."""

import shlex
from contextlib import contextmanager

from .service import BUS_TARGET
from .waiting import eventually

ALERTS_PER_COOLDOWN = 10
SIGNATURES = {bool: "b", int: "u", str: "s"}


def set_rule_command(name, **keys):
    entries = [
        word for key, value in keys.items() for word in (key, SIGNATURES[type(value)], value)
    ]
    arguments = shlex.join(map(str, [name, len(keys), *entries]))
    return f"busctl call {BUS_TARGET} SetRule 'sa{{sv}}' {arguments}"


def remove_rule_command(name):
    return f"busctl call {BUS_TARGET} RemoveRule s {name}"


@contextmanager
def bus_rules(ipid, **rules):
    """Each argument is a rule's name and its keys."""
    ipid.guest.run("\n".join(set_rule_command(name, **keys) for name, keys in rules.items()))
    try:
        yield
    finally:
        ipid.guest.run("\n".join(map(remove_rule_command, rules)), check=False)


def stored_alerts(ipid, rule):
    """A query sees every hit up to its call, so no rows means that the rule was silent."""
    return ipid.ask(f"alerts --rule {rule}")["rows"]


def journal_alerts(ipid, rule, seconds=20):
    """Waits for the first."""
    return eventually(lambda: ipid.alerts(f"IPID_RULE={rule}"), f"an alert of {rule}", seconds)


def guest_usec(guest):
    return int(guest.run("date +%s%6N").stdout)
