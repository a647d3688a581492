# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's commands, read from its text, work with only the packages that they install."""

import json
import re

import pytest

from support import clean_root
from vm import paths

DIVIDER = "--- later ---"


def readme_paragraphs():
    """The lines of the first block of commands, as its blank lines group them."""
    block = (paths.TOP / "README.md").read_text().split("```sh\n")[1].split("```")[0]
    return [paragraph.splitlines() for paragraph in block.split("\n\n")]


def readme_command(program):
    lines = (line for paragraph in readme_paragraphs() for line in paragraph)
    (command,) = (line for line in lines if line.split()[0] == program)
    return command


def hits(text, function, comm):
    """The CPU and the hits of each row of `ipictl top` that names both."""
    rows = re.findall(rf"(?m)^ *(\d+) +(\d+) .* {function} +{comm} \(\d+\)", text)
    return [(int(cpu), int(count)) for cpu, count in rows]


@pytest.fixture(scope="module")
def first_build():
    """What the first commands print, and meson's list of tests once cmocka has come too."""
    text = clean_root.output(
        "--exact build",
        *readme_paragraphs()[0],
        "! pkg-config --exists cmocka",
        "(apt-get update && apt-get install -y libcmocka-dev) >&2",
        "tools/build",
        f"echo '{DIVIDER}'; meson introspect --tests build/normal",
        "meson test -C build/normal --no-rebuild cpuset >&2",
    )
    answers, tests = text.split(DIVIDER)
    return answers, json.loads(tests)


def test_the_first_commands_give_a_first_answer(first_build):
    """The counts are the workload's, from tests/replay/captures/README.md."""
    answers, _ = first_build
    assert hits(answers, "ipi_mb", "barrier") == [(2, 50)]
    assert hits(answers, "__rdmsr_safe_on_cpu", "msr-reader") == [(3, 40)]
    assert "msr-read: 40 hits on CPU 3" in answers


def test_a_later_build_has_the_unit_tests_once_their_packages_are_there(first_build):
    _, tests = first_build
    sources = {path.stem for path in (paths.TOP / "tests/unit").glob("*/test_*.c")}
    assert sources
    assert sources <= {test["cmd"][0].rsplit("/", 1)[1] for test in tests}


def test_the_demo_names_who_made_the_noise():
    """The count is the workload's, from tools/lib/demo-scene.sh."""
    text = clean_root.output("--exact build guest", readme_command("tools/demo"))
    assert hits(text, "__rdmsr_safe_on_cpu", "turbostat") == [(2, 1200)]
    assert "on CPU 2 from turbostat (telemetry.service)" in text
    assert re.search(r"(?m)^ *2 +trading-loop .* backup \(backup.service\): stray-task$", text)
    assert re.search(r"(?m)^ *3 +radio-loop .* virtio0-requests: device-irq$", text)
    assert re.search(r"`taskset -pc 0-1 \d+`", text)
    (interrupts,) = re.findall(r"(?m)^device-irq: (\d+) hits on CPU 3", text)
    assert int(interrupts) >= 100
