# SPDX-License-Identifier: GPL-2.0-or-later
"""The man pages have an entry for every name in the programs' tables, and for no other."""

import re
import subprocess

import pytest

from support import tables
from vm import paths


def source(page):
    return (paths.TOP / f"man/{page}.scd").read_text()


def entries(text, pattern):
    """What `pattern` finds in the lines that head an indented paragraph."""
    return set(re.findall(pattern, " ".join(re.findall(r"(?m)^(\*.*)\n\t", text))))


def section(page, title):
    return source(page).split(f"\n# {title}\n")[1].split("\n# ")[0]


def test_verbs():
    assert entries(section("ipictl.1", "VERBS"), r"\*([a-z]+)\*") == set(tables.VERBS)


@pytest.mark.parametrize(
    ("page", "options"), [("ipictl.1", tables.IPICTL_OPTIONS), ("ipid.8", tables.IPID_OPTIONS)]
)
def test_options(page, options):
    assert entries(source(page), r"\*--([a-z-]+)\*") == set(options)


@pytest.mark.parametrize(
    ("title", "keys"), [("[DAEMON]", tables.DAEMON_KEYS), ("[RULE NAME]", tables.RULE_KEYS)]
)
def test_config_keys(title, keys):
    assert entries(section("ipid.conf.5", title), r"\*(\w+)=\*") == set(keys)


def test_the_example_config_is_valid(ipid):
    (ipid.folder / "ipid.conf").write_text(section("ipid.conf.5", "EXAMPLE").replace("```", ""))
    ipid.text("--config ipid.conf --from captures/sends-only.dat --db db")


@pytest.mark.parametrize("page", ["ipictl.1", "ipid.conf.5", "ipid.8"])
def test_renders_without_a_warning(page):
    command = ["groff", "-t", "-man", "-ww", "-Tutf8", "-P-cbou", paths.BUILD / "man" / page]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert "SEE ALSO" in done.stdout
