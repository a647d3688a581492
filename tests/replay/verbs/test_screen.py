# SPDX-License-Identifier: GPL-2.0-or-later
"""The live screen of top and noise, in tmux, against the daemon's bus service on a private bus.

The counts are those of the workload in captures/README.md.
"""

import os
import re
import select
import shutil
import signal
import time
from contextlib import contextmanager

import pytest

from support.bus_host import Host, hosting
from support.noisy_cpu import TICKS, noisy_trace, record
from support.private_bus import private_bus
from support.tmux import tmux
from vm import paths

# Much of the time here is the screen's own pace, so the second build waits for --all.
BUILDS = [paths.BUILD, pytest.param(paths.SANITIZED_BUILD, marks=pytest.mark.long)]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("bindir", BUILDS, indirect=True, ids=lambda path: path.name),
]

MINUTE = 60_000_000
LIVE = r"live \d\d:\d\d:\d\d$"
# The reader gets 100 hits more, in every tier.
MORE_READS = """UPDATE buckets SET hits = hits + 100 WHERE hits = 40 AND cpu = 3
    AND sender IN (SELECT id FROM sender_names WHERE comm = 'msr-reader')"""
# The id of a text that says that every feature was on.
FEATURES = 999999
THREE = "--cpu 2-3 --comm barrier,msr-reader,waker --function 'ipi_mb,__rd*,sched_t*' --by comm"


@pytest.fixture
def history(ipictl, full_db):
    """The capture's hits half an hour ago, within two hours that were watched."""
    shutil.copy(full_db, ipictl.folder / "db")
    now = time.time_ns() // 1000
    shift = now // MINUTE * MINUTE - 37 * MINUTE
    history = Host(ipictl)
    history.now = now
    history.change(f"""
        UPDATE buckets SET first_usec = first_usec + {shift}, last_usec = last_usec + {shift},
            start_usec = (first_usec + {shift}) / span_usec * span_usec;
        UPDATE events SET time_ns = time_ns + {shift} * 1000;
        INSERT INTO names SELECT {FEATURES}, replace(text, 'false', 'true') FROM names
            WHERE id = (SELECT features FROM coverage);
        DELETE FROM coverage;
        INSERT INTO coverage (start_usec, end_usec, watched, isolated, noise, features)
            VALUES ({now - 120 * MINUTE}, {now}, '0-3', '2-3', '0-3', {FEATURES});
    """)
    return history


@pytest.fixture
def host(ipictl, history):
    with private_bus(ipictl), hosting(ipictl) as host:
        yield host


@pytest.fixture
def noisy_host(ipictl):
    """Local hits on CPU 2 half an hour ago. Those of CPU 1 are not recorded."""
    now = time.time_ns() // 1000
    record(ipictl, noisy_trace((now - 30 * MINUTE) * 1000))
    Host(ipictl).change(f"""
        UPDATE coverage SET start_usec = {now - 120 * MINUTE}, end_usec = {now}, noise = '0,2'
    """)
    with private_bus(ipictl), hosting(ipictl) as host:
        yield host


@pytest.fixture
def screen(ipictl):
    with tmux(ipictl) as terminal:
        yield terminal


def start(screen, options="", environment=""):
    screen.enter(f"{environment} ipictl top {options}")
    return screen.wait(LIVE, "q quit")


def leave(screen):
    """A sanitizer's finding would show in the status."""
    screen.press("q")
    screen.wait_for_shell()
    screen.enter("echo status $?")
    screen.wait("status 0$")


def rows(*names):
    """A pattern for a table of exactly these rows."""
    return r"HITS.*\n" + "".join(rf".*{name}.*\n" for name in names) + r"\n"


def sparkline(text, cpu):
    return re.search(rf"^CPU {cpu} +(\S+) +\S+$", text, re.MULTILINE)[1]


def test_keys_sort_regroup_and_filter(host, screen):
    start(screen, THREE)
    screen.wait("^Last 1 h, CPUs 2-3", "^Watched all of it, nothing lost", "HITS▾")
    screen.wait(
        rows("50 .*barrier", "40 .*msr-reader", "15 .*waker"), "^CPU 2 .* 50$", "^CPU 3 .* 55$"
    )
    screen.press("r")
    screen.wait("HITS▴", rows("waker", "msr-reader", "barrier"))
    screen.press("s")
    for heading in "HITS", "IPIS", "STOLEN", "MAX":
        screen.wait(f"{heading}▾")
        screen.press("s")
    screen.wait("LAST▾", rows("msr-reader", "waker", "barrier"))
    screen.press("s", "g")
    screen.wait("CPU +HITS▾.*FUNCTION")
    for headings in r"COMM \(PID\) +UNIT", "MAX +UNIT", "MAX +CAUSE", "MAX +FUNCTION", "VICTIM":
        screen.press("g")
        screen.wait(f"{headings}$")
    screen.wait(rows("trader", "spinner", r"\[idle\]"))

    screen.press("G")
    screen.enter("com")
    screen.wait("did you mean comm", "VICTIM")
    screen.press("G")
    screen.enter("comm")
    screen.press("/")
    screen.enter("cpu=3")
    screen.wait(rows("msr-reader", "waker"), "^Last 1 h, CPU 3", without="^CPU 2")
    screen.press("/", "x", "C-u", "r", "e", "a", "d", "é", "BSpace", "Enter")
    screen.wait(rows("msr-reader"))
    screen.press("/")
    screen.enter("cpu=99")
    screen.wait("^cpu: .*99", LIVE, rows("msr-reader"))
    screen.press("/", "z")
    screen.wait("^Filter.*: z$")
    screen.press("Escape")
    screen.wait("q quit", rows("msr-reader"))
    screen.press("/", "Enter", "i")
    screen.wait("^Last 1 h, CPUs 2-3  --isolated --by comm ", "unmapper")
    leave(screen)


def test_keys_change_the_window(host, screen):
    start(screen, "--comm barrier --function ipi_mb --since 1d")
    screen.wait("^Incomplete: 2[12] h.* unwatched", r"^CPU 2 +\?+\S+ +50$")
    screen.press("w")
    screen.wait("^Last 1 h,", "^Watched all of it")
    screen.press("w")
    screen.wait("--since 10min", "^no hits matched", "^CPU 2 +·+ +0$")
    screen.press("W")
    screen.enter("soon")
    screen.wait("^--since: .*soon")
    screen.press("W")
    screen.enter("45min")
    screen.wait("^Last 4[45] min", rows("barrier"))
    leave(screen)


def test_enter_explains_the_row_and_pages_scroll(host, screen):
    # As globs, each of the odd names would match a neighbour too.
    host.change("""UPDATE names SET text = '*' WHERE text = '=1+1';
        UPDATE names SET text = 'ok' WHERE text = 'web worker-1'""")
    start(screen, "--cause msr-read --by cpu,comm --sort comm")
    for key, name, hits in ("Home", r"\*", 5), ("End", "two", 5), ("k", 'say "hi", ok', 5):
        screen.press(key)
        screen.wait_for_selected(name)
        screen.press("Enter")
        screen.wait(f"^Why comm={name}.* cpu=3", f"^msr-read: {hits} hits on CPU 3", "Remedy")
        screen.press("Enter")
    screen.resize(80, 9)
    screen.wait(r"of 7$")
    screen.press("PPage", "PPage", "j", "Down", "Up", "Down", "Down", "Enter")
    screen.wait("^msr-read: 40 hits", r" 1-6 of \d+$", without="Stack")
    screen.press("NPage")
    screen.wait(r" 7-12 of \d+$")
    screen.press("End")
    screen.wait("Stack", without="^msr-read")
    screen.press("q", "?")
    screen.wait("^Keys", "Enter +Why")
    screen.press("End")
    screen.wait("victim_namespace +the victim")
    screen.press("Escape")
    screen.wait_for_selected("msr-reader")
    leave(screen)


def test_a_refresh_keeps_the_selection_and_a_pause_stops_it(ipictl, host, screen):
    start(screen, THREE)
    screen.press("Down", "p")
    screen.wait("PAUSED")
    # The second screen refreshes by itself, later than the first one would have.
    with tmux(ipictl, socket="other") as other:
        start(other, THREE)
        host.change(MORE_READS)
        other.wait(rows("140 .*msr-reader", "barrier", "waker"), "^CPU 3 .* 155$")
        other.wait_for_selected("barrier")
    screen.wait(rows("barrier", " 40 .*msr-reader", "waker"))
    screen.press("Space")
    screen.wait(LIVE, rows("140 .*msr-reader", "barrier", "waker"))
    screen.wait_for_selected("msr-reader")
    leave(screen)


def test_gaps_and_losses_do_not_look_like_zero(history, host, screen):
    def ago(minutes):
        return history.now - minutes * MINUTE

    host.change(f"""
        UPDATE coverage SET end_usec = {ago(50)};
        INSERT INTO coverage (start_usec, end_usec, watched, isolated, noise, features)
            VALUES ({ago(45)}, {ago(20)}, '0-3', '2-3', '0-3', {FEATURES}),
            ({ago(20)}, {ago(15)}, '0-2', '2-3', '0-2', {FEATURES}),
            ({ago(15)}, {ago(0)}, '0-3', '2-3', '0-3', {FEATURES});
        INSERT INTO losses VALUES ({ago(10)}, 0, {ago(11)}, 77, 0), ({ago(4)}, 2, {ago(5)}, 0, 9);
    """)
    text = start(screen, "--cpu 2-3 --comm barrier --function ipi_mb", "LC_ALL=C NO_COLOR=1")
    assert "\nIncomplete: 77 events lost. 10 min unwatched. 9 IPIs unexplained." in text
    gap = r"!?\?{4,5}!?"
    assert re.fullmatch(rf"\.+{gap}\.+@\.+!!?\.+!!?\.+", sparkline(text, 2))
    assert re.fullmatch(rf"\.+{gap}\.+{gap}\.+!!?\.+", sparkline(text, 3))
    assert text.isascii()
    assert not re.search(r"\x1b\[3[0-7]m", screen.text(styled=True))
    screen.press("c")
    screen.wait("Coverage .* for 5 min", "did not watch CPU 3", "lost on CPU 0")
    screen.press("c")
    leave(screen)


def test_a_cpu_without_local_hits_does_not_look_quiet(host, screen):
    host.change("UPDATE coverage SET noise = '3'")
    text = start(screen, "--cpu 2-3 --comm nobody")
    assert "\nIncomplete: Only sent hits on CPU 2." in text
    assert (set(sparkline(text, 2)), set(sparkline(text, 3))) == ({"!"}, {"·"})
    screen.press("a")
    screen.wait("^Watched all of it", "without --all", "^CPU 2 +·+ +0$")
    leave(screen)


def test_top_shows_local_hits_unless_it_prints_once(noisy_host, screen):
    screen.resize(130, 30)
    start(screen, "--cpu 2 --sort stolen")
    screen.wait(rows("preempt .*backup", "NET_RX", "eth0-TxRx-3", "tick-runnable", "nmi"))
    screen.press("Down", "Down", "Enter")
    screen.wait("^device-irq: 1 hit on CPU 2")
    screen.press("q", "a")
    screen.wait(f"{TICKS + 4} local hits left out", "^no hits matched")
    leave(screen)
    screen.enter("clear; ipictl top --cpu 2 --once")
    screen.wait("^no hits matched", without="backup")


def test_noise_steps_from_a_cpu_to_its_senders_and_back(noisy_host, screen):
    screen.resize(130, 30)
    screen.enter("ipictl noise")
    screen.wait(
        LIVE,
        "^Incomplete: Only sent hits on CPU 1",
        "TICK +TIMER +IRQ +SOFTIRQ +NMI +PREEMPT +MOSTLY$",
        r"^ +1 .*( +-){7}$",
        rf"^ +2 +trader .* {TICKS} +0 +1 +1 +1 +1 +backup: stray-task$",
    )
    screen.press("End", "g", "a", "s")
    screen.wait("STOLEN▾.*\n +2 +trader", LIVE)
    screen.wait_for_selected("trader")
    screen.press("r")
    screen.wait("STOLEN▴", LIVE)
    screen.press("Enter")
    screen.wait("^Last 1 h, CPU 2 ", "q back", rows("backup", "NET_RX", "eth0", "tick", "nmi"))
    screen.press("Enter")
    screen.wait("^stray-task: 1 hit on CPU 2")
    screen.press("q", "q")
    screen.wait("STOLEN▴.*MOSTLY", "q quit")
    screen.wait_for_selected("trader")
    noisy_host.change("UPDATE local_buckets SET hits = 77 WHERE hits = 5")
    screen.wait("trader .* 77 +0 +1 ")
    screen.resize(80, 24)
    screen.wait("^ *CPU.* STOLEN.* TICK .* PREEMPT +MOSTLY$")
    screen.resize(40, 24)
    screen.wait("^ *CPU.* STOLEN.* MOSTLY$", without="TICK")
    leave(screen)
    screen.enter("clear; ipictl noise --once; echo status $?")
    screen.wait("backup", "^status 0$")


def test_128_cpus_take_two_queries_and_leave_room_for_senders(history, host, screen):
    host.change("""UPDATE coverage SET watched = '0-127', noise = '0-127';
        INSERT INTO cpus VALUES (127, 1, 1, 0, ''); UPDATE buckets SET cpu = 100 WHERE cpu = 2""")
    started = time.monotonic()
    start(screen, f"{THREE} --cpu 4-127")
    # Refreshes are at least a second apart.
    assert host.marks() <= 2 * (1 + time.monotonic() - started)
    screen.wait("^CPU 3 .*█.* 55$", "^CPU 100 .* 50$", r"^118 more +·+ +0$", "waker")
    assert re.search(r"\x1b\[36m", screen.text(styled=True))
    screen.press("c", "End")
    screen.wait("^CPU 126 .*\nCPU 127 +·+ +0$")
    screen.press("q")
    leave(screen)


def test_any_size_and_any_name(host, screen):
    host.change("UPDATE names SET text = '計測する係の者' WHERE text = 'msr-reader'")
    start(screen, "--cpu 3 --cause msr-read", "COLUMNS=80 LINES=24")
    screen.resize(130, 30)
    text = screen.wait(r"IPIS +STOLEN +MAX", r"esc\\x1b\[31mred", r"caf\\xc3", r"two\\x0alines")
    wide, plain = (
        re.search(rf"^.*{name}.*msr-read", text, re.MULTILINE)[0] for name in ("計", "=1")
    )
    assert len(wide) + len("計測する係の者") == len(plain)
    screen.resize(50, 12)
    screen.wait("計測.*…", "q quit", without="IPIS")
    sizes = (20, 5, "HITS"), (8, 2, "^Watched…"), (1, 3, r"\A…$"), (30, 1, "live")
    for columns, lines, shown in sizes:
        screen.resize(columns, lines)
        screen.wait(shown)
        screen.press("Enter", "End", "q", "c", "End", "q", "?", "q", "G", "Enter", "Home")
    screen.resize(130, 30)
    screen.wait("IPIS", "q quit", LIVE)
    leave(screen)
    screen.enter("clear")
    assert r"\xe8\xa8\x88" in start(screen, "--cause msr-read --by comm", "LC_ALL=C")


def test_ids_and_unknown_columns_go_before_a_name_is_cut(host, screen):
    host.change("UPDATE names SET text = 'a-reader-of-msr' WHERE text = 'msr-reader'")
    start(screen, "--comm a-reader-of-msr --cause msr-read")
    screen.resize(130, 30)
    screen.wait(r"COMM \(PID\) +UNIT +CAUSE$")
    screen.resize(88, 30)
    screen.wait(r"MAX +FUNCTION +COMM \(PID\) +CAUSE$")
    screen.resize(80, 30)
    screen.wait("COMM +CAUSE$", "__rdmsr_safe_on_cpu +a-reader-of-msr +msr-read$")
    leave(screen)


def test_the_terminal_is_given_back(host, screen):
    def assert_restored(step, status):
        screen.wait_for_shell()
        screen.enter(f'echo {step} $? $(test "$(stty -g)" = "$modes" && echo restored)')
        screen.wait(f"{step} {status} restored$")
        assert (screen.variable("alternate_on"), screen.variable("cursor_flag")) == ("0", "1")

    screen.enter("modes=$(stty -g)")
    start(screen)
    screen.press("C-z")
    assert_restored("stopped", 128 + signal.SIGTSTP)
    screen.enter("fg")
    screen.wait(LIVE)
    screen.press("?")
    screen.wait("^Keys")
    screen.press("C-c")
    assert_restored("interrupted", 128 + signal.SIGINT)
    start(screen)
    os.kill(screen.foreground(), signal.SIGHUP)
    assert_restored("hung-up", 128 + signal.SIGHUP)

    # Without the signal, the end of the terminal has to be enough.
    screen.enter("trap '' HUP")
    start(screen)
    process = os.pidfd_open(screen.foreground())
    screen.run("new-window", "dash", ";", "kill-window", "-a")
    assert select.select([process], [], [], 30)[0]
    os.close(process)


def test_the_daemon_and_the_bus_come_and_go(ipictl, history, screen):
    screen.enter(f"ipictl top {THREE}")
    screen.wait("^Retrying: cannot reach the system bus")
    with private_bus(ipictl):
        with hosting(ipictl):
            screen.press("C-l")
            screen.wait(LIVE, "barrier", without="Retrying")
        screen.press("C-l")
        screen.wait("STALE", "^Retrying: ipid is not running", " 40 .*msr-reader")
        screen.press("Enter")
        screen.wait("^ipid is not running")
        screen.press("q")
    history.change(MORE_READS)
    with private_bus(ipictl), hosting(ipictl):
        screen.wait(LIVE, "140 .*msr-reader", without="Retrying")
    leave(screen)


@contextmanager
def stopped(host):
    host.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        host.process.send_signal(signal.SIGCONT)


def test_keys_answer_while_the_daemon_does_not(host, screen):
    start(screen, THREE)
    with stopped(host):
        screen.press("s", "Down")
        screen.wait("asking|STALE", "HITS▾")
        screen.wait_for_selected("msr-reader")
        screen.press("Enter")
        screen.wait("^Asking ipid")
        screen.press("q")
        leave(screen)


@pytest.mark.long
def test_a_silent_daemon_leaves_the_data_stale(host, screen):
    start(screen, THREE)
    with stopped(host):
        screen.wait("STALE", r"^ipid has not answered for \d+ s", "barrier")
    screen.wait(LIVE, without="not answered")
    leave(screen)


def test_everything_else_prints_once(host, screen):
    query = "ipictl top --comm barrier --function ipi_mb --by comm"
    table = r"^ +50 .*barrier"
    for step, (command, shown, status) in enumerate(
        [
            (f"{query} --once", table, 0),
            (f"{query} --csv", "^barrier,50,", 0),
            (f"{query} --json", '"hits": ?50', 0),
            (f"{query} --db db", table, 0),
            (f"{query} </dev/null", table, 0),
            (f"{query} | cat", table, 0),
            (f"{query} & wait $!", table, 0),
            (f"TERM=dumb {query}", table, 0),
            (f"TERM=no-such {query}", table, 0),
            (f"{query} --cpu 99", "^ipictl: cpu: .*99", 2),
        ]
    ):
        screen.enter(f"clear; {command}; echo step {step}: $?")
        screen.wait(shown, f"^step {step}: {status}$")
