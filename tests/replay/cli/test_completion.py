# SPDX-License-Identifier: GPL-2.0-or-later
"""Completion, typed into real shells."""

import re
import subprocess

import pytest

from support import tables
from support.shells import Shell
from vm import paths

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["bash", "zsh"])
def shell(request, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    (home / "work").mkdir()
    (home / "work/night run.db").touch()
    (home / "work/trace.dat").touch()
    shell = Shell(request.param, paths.BUILD, home)
    yield shell
    shell.close()


def ipictl_says(*arguments):
    done = subprocess.run([paths.BUILD / "ipictl", *arguments], capture_output=True, text=True)
    return done.stdout + done.stderr


def dashed(names):
    return {f"--{name}" for name in names}


def test_verbs(shell):
    assert shell.matches("ipictl ") == set(tables.VERBS)


def test_each_verb_has_its_own_options(shell):
    offered = {verb: shell.matches(f"ipictl {verb} --") for verb in tables.VERBS}
    for verb, options in offered.items():
        assert options == set(re.findall(r"(?m)^  (--[a-z-]+)", ipictl_says(verb, "--help")))
    assert set().union(*offered.values()) == dashed(tables.IPICTL_OPTIONS)
    assert "--by" in offered["top"] - offered["status"]


def test_the_daemons_options(shell):
    assert shell.matches("ipid --") == dashed(tables.IPID_OPTIONS)


def test_fields(shell):
    assert shell.matches("ipictl top --by ") == {"cpu", "host", *tables.FIELDS}
    assert shell.matches("ipictl why --by ") == {"host"}


@pytest.mark.parametrize(
    ("verb", "option", "choices"),
    [
        ("hist", "--of", "stolen delay gap time"),
        ("export", "--format", "perfetto folded html db"),
        (
            "top",
            "--kind",
            "call resched irq_work work other tick timer irq softirq nmi preempt fault",
        ),
        ("top", "--context", "task softirq hardirq nmi"),
        ("top", "--comm", ""),
        ("top", "--cause", ""),
        ("top", "--since", ""),
    ],
)
def test_choices(shell, verb, option, choices):
    assert shell.matches(f"ipictl {verb} {option} ") == set(choices.split())


@pytest.mark.parametrize(
    ("typed", "last_word"),
    [
        ("ipictl --cpu 2 doc", "doctor"),
        ("ipictl --comm status top --b", "--by"),
        ("ipictl top --by cpu,comm,fu", "cpu,comm,function"),
        ("ipictl top --by=vic", "--by=victim"),
        ("ipictl hist --of=d", "--of=delay"),
        ("ipictl top --db ni", "night run.db"),
        ("ipictl why --from tr", "trace.dat"),
        ("ipictl why --from=tr", "--from=trace.dat"),
        ("ipictl check --max-hits 0 -- taskse", "taskset"),
        ("ipictl diff old.db tr", "trace.dat"),
        ("ipictl export --output tr", "trace.dat"),
        ("ipid --db tr", "trace.dat"),
        ("ipid --cpus is", "isolated"),
    ],
)
def test_tab(shell, typed, last_word):
    assert shell.tab(typed)[-1].rstrip("=,") == last_word
