# SPDX-License-Identifier: GPL-2.0-or-later
"""The names in the programs' tables, read from the source so that --help can be checked too."""

import re

from vm import paths


def names(file, pattern, known):
    found = re.findall(pattern, (paths.TOP / file).read_text(), re.MULTILINE)
    assert known in found, f"the table in {file} has changed its form"
    return found


VERBS = names("client/verbs/meson.build", r"^  '(\w+)',", "top")
# As options, which have dashes.
FIELDS = [
    key.replace("_", "-") for key in names("common/model/field.h", r'X\(\w+, "(\w+)", "', "comm")
]
IPICTL_OPTIONS = [
    *names("client/cli/options.c", r'^\t\{ "([a-z-]+)", ', "isolated"),
    *FIELDS,
    *(f"ignore-{field}" for field in FIELDS),
]
IPID_OPTIONS = names("daemon/config/options.c", r'\{ "([a-z-]+)", \w+_argument', "cleanup")
FILTER_KEYS = names("common/model/field.h", r'X\(\w+, "\w+", "(\w+)"', "Comm")
DAEMON_KEYS = names("daemon/config/config.c", r'\{ "(\w+)", set_', "Retention")
RULE_KEYS = [
    *names("daemon/config/rule.c", r'\{ "(\w+)", set_', "Cooldown"),
    *FILTER_KEYS,
    *(f"Ignore{key}" for key in FILTER_KEYS),
]
