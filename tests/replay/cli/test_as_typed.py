# SPDX-License-Identifier: GPL-2.0-or-later
"""Rules and options as people type them."""

import pytest

from support.service import assert_one_line_error

FULL = "--from captures/full.dat"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Cause=membarier", "no such cause; did you mean membarrier?"),
        ("Comm=barrier\u00a0", "special blank; did you mean barrier?"),
        ("comm = a, prometheus-node-exporter", "15 bytes; did you mean prometheus-node?"),
        ("IgnoreVictim=<idle>", "did you mean [idle]?"),
        ("Function=ipi_mb+0x0/0x10", "did you mean ipi_mb?"),
        ("Unit=cron", "did you mean cron.service?"),
        ("Unit=cron.servce", "did you mean cron.service?"),
        ("Function=ipi_mb|do_sync_core", "did you mean ipi_mb,do_sync_core?"),
        ("Function=^flush_tlb", "not regular expressions"),
        ("Comm=barrier msr-reader", "did you mean barrier,msr-reader?"),
        ("Cgroup=/sys/fs/cgroup/system.slice/*", "did you mean /system.slice/*?"),
        ("IRQ=61", "need All=yes"),
        ("IgnoreCause=*", "leaves out every hit"),
    ],
)
def test_a_rule_that_can_never_match_loads_and_is_reported(ipid, ipictl, line, words):
    (ipid.folder / "conf").write_text(f"[Rule r]\nCPUs=all\nComm=sound\n{line}\nHits=1\n")

    checked = ipid.run("--check-config --config conf")
    (warning,) = checked.stderr.splitlines()
    assert (checked.status, "conf:4: " in warning, words in warning) == (0, True, True), warning

    assert words in ipid.run(f"{FULL} --config conf --db db").stderr
    for question in ("alerts", "rules --rule r"):
        assert any(words in x for x in ipictl.json(f"{question} --db db")["coverage"]["notes"])
    assert words not in ipictl.run("alerts --db db --rule isolated-ipi").stdout


def test_sound_rules_get_no_warning(ipid):
    rule = "Cause=typo\nCause=\nCause=tlb-*, stray-task\nIRQ=*\nComm=kworker/*\nUnit=a@*.service"
    (ipid.folder / "conf").write_text(f"[Rule r]\nHits=1\n{rule}\n")
    assert ipid.run("--check-config --config conf").stderr == ""


def test_a_config_for_a_larger_machine(ipid):
    (ipid.folder / "conf").write_text("[Daemon]\nIsolated=2-4000\n")
    check = "--check-config --config conf"

    assert_one_line_error(ipid.run(check), "conf:2", "--cpu-count")
    assert ipid.run(f"{check} --cpu-count 4096").status == 0
    assert_one_line_error(ipid.run(f"{check} --cpu-count 64"), "the last CPU is 63")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("top --file trace.dat", "did you mean --from?"),
        ("top --thread 7", "did you mean --tid?"),
        ("top --func ipi_mb", "did you mean --function?"),
        ("top \u2014cpu 2", "write --cpu"),
        ("top -n 5", "did you mean --limit?"),
        ("top --cpu 2 3", "write --cpu 2,3"),
        ("--cpu 2, 3 top", "write --cpu 2,3"),
        ("top --by cpu comm", "write --by cpu,comm"),
        ("top --since 2h ago", "write --since '2h ago'"),
        ("top --cpu 2 captures/full.dat", "a file goes after --from"),
        ("top --since 1h --since 2h", "--since is given twice"),
        (f"top {FULL} --from captures/lost.dat", "--from is given twice"),
        ("top --sort hits --sort=stolen", "--sort is given twice"),
    ],
)
def test_a_slip_gets_the_words_that_mend_it(ipictl, arguments, words):
    assert_one_line_error(ipictl.run(arguments), words, status=2)


@pytest.mark.parametrize("option", ["--tail", "--verbose", "--host", "--raw"])
def test_no_suggestion_is_better_than_a_far_one(ipictl, option):
    assert "did you mean" not in ipictl.run(f"top {option}").stderr


def test_repeats_that_lose_nothing_are_taken(ipictl, ipid):
    assert ipictl.run(f"top {FULL} {FULL} --json --json --cpu 2 --cpu 3").status == 0
    assert_one_line_error(ipid.run(f"{FULL} --db a --db b"), "--db is given twice", status=2)
