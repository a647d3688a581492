# SPDX-License-Identifier: GPL-2.0-or-later
"""Help, and command lines that are wrong."""

import re

import pytest

from support.service import assert_one_line_error

WRONG_USAGE = 2


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "--help"),
        ("tpo", "did you mean top?"),
        ("stats", "did you mean status?"),
        ("top --isolate", "did you mean --isolated?"),
        ("top -json", "did you mean --json?"),
        ("top -x", "--help"),
        ("top trace.dat", "--from"),
        ("top --comm", "needs a value"),
        ("top --comm --json", "needs a value"),
        ("top --db ''", "needs a value"),
        ("top --json=yes", "takes no value"),
        ("top --json --csv", "not both"),
        ("top --db a --from b", "not both"),
        ("top --config ipid.conf", "needs --from"),
        ("status --by comm", "status does not take --by"),
        ("top --by cpu,funtion", "did you mean function?"),
        ("top --by ,", "empty"),
        ("top --unit ''", "empty"),
        ("top --cpu ''", "empty"),
        ("top --sort +", "column"),
        ("top --limit -1", "whole number"),
        ("top --limit '1\n2'", "whole number"),
        ("top --since soon", "--since: 'soon' is not a time"),
        ("top --since 50", "ambiguous"),
        ("top --until 01/02/2026", "ambiguous"),
    ],
)
def test_wrong_usage_needs_no_source(ipictl, line, words):
    assert_one_line_error(ipictl.run(line), words, status=WRONG_USAGE)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--cpu 3-2", "backwards"),
        ("--cpu 4", "the last CPU is 3"),
        ("--cpu two", "not a CPU list"),
        ("--sort hist", "hits"),
        ("--by cpu --sort comm", "comm"),
        ("--since @20 --until @10", "before it starts"),
        ("--since 2026-01-01", "the capture's end"),
    ],
)
def test_wrong_usage_by_the_sources_own_facts(ipictl, top, options, words):
    assert_one_line_error(ipictl.run(f"{top} {options}"), words, status=WRONG_USAGE)


def test_help_lists_verbs_and_filters(ipictl):
    text = ipictl.text("--help")
    assert ipictl.text("-h") == ipictl.text("help") == text
    for word in ("top", "cpus", "status", "--isolated", "--victim GLOBS", "--from CAPTURE"):
        assert f"\n  {word} " in text


def test_a_verbs_help_has_only_its_options(ipictl):
    assert ipictl.text("help top") == ipictl.text("top --help")
    assert "--by" in ipictl.text("top --help")
    assert "--by" not in ipictl.text("status --help")


@pytest.mark.parametrize("verb", ["top", "why", "hist", "cpus", "status"])
def test_every_example_runs(ipictl, full_db, verb):
    (ipictl.folder / "trace.dat").symlink_to("captures/full.dat")
    examples = re.findall("^  ipictl (.*)", ipictl.text(f"{verb} --help"), re.MULTILINE)
    assert examples
    for example in examples:
        assert ipictl.text(example if "--from" in example else f"{example} --db {full_db}")


def test_slips_that_are_easy_to_make(ipictl, full_db):
    assert_one_line_error(ipictl.run("top --form x"), "did you mean --from", status=2)
    assert_one_line_error(ipictl.run(f"top --from {full_db}"), "is a database", "--db")
