# SPDX-License-Identifier: GPL-2.0-or-later
"""Examples and "did you mean", for every row of the programs' tables."""

import re

import pytest

from support import tables


def misspelt(word):
    return word + word[-1]


@pytest.mark.parametrize("verb", tables.VERBS)
def test_a_verb_has_examples_with_its_own_options(ipictl, verb):
    text = ipictl.text(f"{verb} --help")
    examples = re.findall(rf"(?m)^  ipictl {verb} (.*)\n      \S", text)
    assert len(examples) >= 2
    for example in examples:
        # With --help, each value is parsed and nothing runs.
        assert ipictl.text(f"{verb} --help {example}") == text
        for option in re.findall(r"--[a-z-]+", example.partition(" -- ")[0]):
            assert f"\n  {option} " in text


def test_a_wrong_verb(ipictl):
    for verb in tables.VERBS:
        assert f"did you mean {verb}?" in ipictl.run(misspelt(verb)).stderr


def test_a_wrong_option(ipictl):
    for name in tables.IPICTL_OPTIONS:
        assert f"did you mean --{name}?" in ipictl.run(f"top --{misspelt(name)}").stderr


def test_a_wrong_field(ipictl):
    for field in ("cpu", "host", *tables.FIELDS):
        assert (
            f"did you mean {field.replace('-', '_')}?"
            in ipictl.run(f"top --by {misspelt(field)}").stderr
        )


def test_a_wrong_option_of_the_daemon(ipid):
    for name in tables.IPID_OPTIONS:
        assert f"did you mean --{name}?" in ipid.run(f"--{misspelt(name)}").stderr
