# SPDX-License-Identifier: GPL-2.0-or-later
"""Whatever a tool or a mailer did to a trace, each CPU has its right count or is incomplete."""

import random
import re
import subprocess
from collections import Counter

import pytest

from vm import paths

pytestmark = pytest.mark.slow

CAPTURES = paths.TOP / "tests/replay/captures"
ARRIVAL = r"\[(\d+)\].* (?:call_function|call_function_single|reschedule|irq_work)_entry:"
KEEPING_ALL = [
    "{report} -l",
    "{report} -t",
    "{report} --ts-diff",
    "{report} | grep -an ''",
    "{report} -l | grep -aHn ''",
    "{report} | cat -n",
    *(f"{{report}} | fold -w {width}" for width in (72, 80, 132)),
    *(f"{{report}} | fmt -s -w {width}" for width in (72, 80, 132)),
    "{report} | fold -s -w 72 | sed 's/^/> /'",
]
LOSING_SOME = ["{report} -R", *(f"{{report}} | cut -c 1-{width}" for width in (72, 80, 132))]


def count_sends(lines):
    counts = Counter()
    for match in filter(None, (re.search(r"ipi_send_cpu\w*: +cpu\w*=(\S+)", x) for x in lines)):
        for part in match[1].split(","):
            first, _, last = part.partition("-")
            counts.update(range(int(first), int(last or first) + 1))
    return counts


def make(ipictl, command, name):
    report = f"trace-cmd report -i {CAPTURES / name}.dat"
    subprocess.run(f"{command.format(report=report)} >trace", shell=True, cwd=ipictl.folder)


def ipis(answer):
    return {row["cpu"]: row["ipis"] for row in answer["rows"]}


def assert_right_or_incomplete(ipictl, expected, what):
    """A refusal has to name a line."""
    result = ipictl.run("top --from trace --csv --by cpu")
    if result.status:
        assert re.search(r"trace:\d+: ", result.stderr), what
    elif "incomplete: " not in result.stderr:
        assert ipis(ipictl.json("top --from trace --by cpu")) == expected, what


@pytest.mark.parametrize("name", ["full", "instance-v6", "sends-only"])
def test_forms_that_keep_every_event(ipictl, report, name):
    expected = count_sends(report(name))
    for command in KEEPING_ALL:
        make(ipictl, command, name)
        answer = ipictl.json("top --from trace --by cpu")
        assert (ipis(answer), answer["coverage"]["complete"]) == (expected, True), command


@pytest.mark.parametrize("name", ["full", "instance-v6", "sends-only", "lost"])
def test_forms_that_lose_some(ipictl, report, name):
    for command in LOSING_SOME:
        make(ipictl, command, name)
        assert_right_or_incomplete(ipictl, count_sends(report(name)), command)


@pytest.mark.parametrize("cpu", [0, 2, 3])
@pytest.mark.parametrize(
    "command",
    [
        "{report} --cpu CPU",
        f"trace-cmd split -i {CAPTURES}/full.dat -o part -C CPU >/dev/null; cat part*",
    ],
    ids=["report", "split"],
)
def test_one_cpus_buffer(ipictl, report, command, cpu):
    arrivals = Counter(int(m[1]) for line in report("full") if (m := re.search(ARRIVAL, line)))
    make(ipictl, command.replace("CPU", str(cpu)), "full")

    own = ipictl.json(f"top --from trace --by cpu --cpu {cpu}")
    assert (ipis(own), own["coverage"]["complete"]) == ({cpu: arrivals[cpu]}, True)
    assert not ipictl.json("top --from trace")["coverage"]["complete"]

    make(ipictl, f"{{report}} --cpu {cpu}", "sends-only")
    result = ipictl.run(f"top --from trace --cpu {cpu}")
    assert "Incomplete" in result.stdout or "holds no IPI event" in result.stderr


def mangle(line, chance):
    """Nothing could tell that a line is gone, or that it was an event's before its columns end."""
    columns = line.index("]") + 1
    return chance.choice(
        [
            line[: chance.randrange(columns, len(line))],
            f"{chance.randrange(9999)}:{line}",
            f"Dec 26 10:00:{chance.randrange(60):02} host log: {line}",
            f"> > {line}",
        ]
    )


@pytest.mark.parametrize("name", ["full", "sends-only"])
def test_lines_that_are_dropped_cut_and_prefixed(ipictl, report, name):
    header, *events = (line for line in report(name) if re.search(r"^cpus=|\d \s*\[\d+\] ", line))
    events = [line for line in events[:900] if "kernel_stack" not in line]
    sends = [number for number, line in enumerate(events) if "ipi_send_cpu" in line]
    chance = random.Random(17)
    for _ in range(40):
        lines = list(events)
        for number in chance.sample(sends, 2):
            lines[number] = mangle(lines[number], chance)
        # Either side alone tells of an IPI.
        dropped = chance.sample(
            [n for n in range(len(lines)) if n not in sends], 3 * (name == "full")
        )
        kept = (line for number, line in enumerate(lines) if number not in dropped)
        (ipictl.folder / "trace").write_text("\n".join([header, *kept, ""]))
        assert_right_or_incomplete(ipictl, count_sends(events), set(lines) - set(events))
