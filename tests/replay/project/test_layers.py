# SPDX-License-Identifier: GPL-2.0-or-later
"""Which part of the code may use which, as docs/code.md says."""

import graphlib
import json
import re
import subprocess

import pytest

from vm import paths

# A place may use those on later lines. Places on one line may not use each other.
COMMON = ["common/query/", "common/recording/", "common/db/", "common/bus/", "common/machine/"]
COMMON += ["common/model/", "common/base/"]
# The one is for a build without BPF, and the other runs in the kernel.
NOT_LINKED = ("daemon/source/bpf/absent.c", "daemon/source/bpf/kernel/programs.bpf.c")
ORDERS = {
    "daemon": [
        "daemon/ipid.",
        "daemon/live. daemon/replay.",
        "daemon/bus/",
        "daemon/service/",
        "daemon/collector. daemon/store.",
        "daemon/storage/ daemon/unwinding/",
        "daemon/rollup/",
        "daemon/alert/",
        "daemon/analysis/",
        "daemon/source/choice.",
        "daemon/source/bpf/",
        "daemon/source/tracefs/ daemon/source/capture/",
        "daemon/source/decode/",
        "daemon/source/source.",
        "daemon/host/",
        "daemon/config/",
        "daemon/core/",
        *COMMON,
    ],
    "client": [
        "client/ipictl.",
        "client/verbs/",
        "client/check/ client/qualify/",
        "client/screen/ client/export/ client/doctor/ client/metrics/ client/stalls/",
        "client/render/",
        "client/backend/",
        "client/fleet/",
        "client/cli/",
        *COMMON,
    ],
    "unwinder": ["unwinder/", *COMMON],
    "common": COMMON,
}
INPUT_AND_OUTPUT = re.compile(
    r"(__)?(f?open|openat|opendir|p?read|p?write|f?puts|[fd]?printf|clock_gettime)(64)?(_chk|_2)?"
    r"|read_file|read_again|wall_clock_usec|(log|db|sqlite3|sd|uv|tracefs)_\w+"
)


def sources(*folders):
    found = {
        str(path.relative_to(paths.TOP)): path.read_text()
        for folder in folders
        for path in (paths.TOP / folder).rglob("*.[ch]")
    }
    assert found
    return found


def includes(folder):
    """Pairs of files. A header that the build makes is not in the tree."""
    return {
        (path, header)
        for path, text in sources(folder).items()
        for header in re.findall(r'(?m)^#include "(.*)"', text)
        if (paths.TOP / header).exists()
    }


def symbols(object_file, *options):
    return subprocess.check_output(["nm", "-j", *options, object_file], text=True).split()


def objects(*folders):
    commands = json.loads((paths.BUILD / "compile_commands.json").read_text())
    found = {
        str((paths.BUILD / each["file"]).resolve().relative_to(paths.TOP)): paths.BUILD
        / each["output"]
        for each in commands
    }
    linked = (path for path in sources(*folders) if path.endswith(".c") and path not in NOT_LINKED)
    return {path: found[path] for path in linked}


def calls(folder):
    """Pairs of files, as the linker sees them: a shared header can hide a circle."""
    homes = {
        symbol: path
        for path, object_file in objects(folder, "common").items()
        for symbol in symbols(object_file, "--defined-only", "--extern-only")
    }
    return {
        (path, homes[symbol])
        for path, object_file in objects(folder).items()
        for symbol in symbols(object_file, "--undefined-only")
        if symbol in homes
    }


@pytest.fixture(scope="module", params=ORDERS)
def program(request):
    return request.param, includes(request.param) | calls(request.param)


def place_of(path, order):
    found = [
        (rank, place)
        for rank, line in enumerate(order)
        for place in line.split()
        if path.startswith(place)
    ]
    assert found, f"{path} has no place in the order"
    return found[0]


def test_every_folder_uses_only_those_below_it(program):
    folder, uses = program
    wrong = []
    for user, used in uses:
        above, below = place_of(user, ORDERS[folder]), place_of(used, ORDERS[folder])
        if above != below and above[0] >= below[0]:
            wrong.append(f"{user} uses {used}")
    assert uses
    assert sorted(wrong) == []


def test_there_is_no_circle_between_files(program):
    sorter = graphlib.TopologicalSorter()
    for user, used in program[1]:
        # NAME.c and NAME.h are one.
        if user[:-2] != used[:-2]:
            sorter.add(user[:-2], used[:-2])
    sorter.prepare()


@pytest.mark.parametrize("folder", ["daemon", "client"])
def test_few_files_lie_outside_the_folders(folder):
    assert 0 < len(list((paths.TOP / folder).glob("*.c"))) <= 6


def test_only_the_sources_know_tracefs():
    library = r"#include <(tracefs|event-parse|kbuffer|trace-seq|trace-cmd)\.h>"
    folder = r'"(%s)?/sys/kernel/(debug/)?tracing'
    users = {
        path
        for path, text in sources("daemon", "client", "common").items()
        if re.search(f"{library}|{folder}", text)
    }
    assert users
    # A remedy names the instance of another program, whichever source ipid runs on.
    others = {path for path in users if not path.startswith("daemon/source/")}
    assert others == {"common/query/trace_instances.c"}


def test_the_rest_of_the_daemon_sees_only_the_sources_interfaces():
    public = {"source.h", "choice.h", "capture/capture.h"}
    seen = {
        used.removeprefix("daemon/source/")
        for user, used in includes("daemon")
        if used.startswith("daemon/source/")
        and (not user.startswith("daemon/source/") or user.removeprefix("daemon/source/") in public)
    }
    assert seen == public


def test_the_analysis_calls_no_input_or_output():
    called = [
        symbol
        for object_file in objects("daemon/analysis").values()
        for symbol in symbols(object_file, "--undefined-only")
    ]
    assert called
    assert list(filter(INPUT_AND_OUTPUT.fullmatch, called)) == []
