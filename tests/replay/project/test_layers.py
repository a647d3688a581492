# SPDX-License-Identifier: GPL-2.0-or-later
"""Which part of the code may use which, as docs/how-it-works.md says."""

import re
import subprocess

import pytest

from vm import paths

MAY_INCLUDE = {
    "common": r"common/",
    "client": r"common/|client/",
    "daemon": r"common/|daemon/",
    "daemon/analysis": r"common/(base|model)/"
    r"|daemon/(analysis/|config/causes|core/)",
}
INPUT_AND_OUTPUT = re.compile(
    r"(__)?(f?open|openat|opendir|p?read|p?write|f?puts|[fd]?printf|clock_gettime)(64)?(_chk|_2)?"
    r"|read_file|read_again|wall_clock_usec|(log|db|sqlite3|sd|uv|tracefs)_\w+"
)


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes_point_one_way(folder):
    includes = [
        (path, header)
        for path in (paths.TOP / folder).rglob("*.[ch]")
        for header in re.findall(r'(?m)^#include "(.*/.*)"', path.read_text())
    ]
    assert includes
    assert [each for each in includes if not re.match(MAY_INCLUDE[folder], each[1])] == []


def test_the_analysis_calls_no_input_or_output():
    objects = list((paths.BUILD / "daemon/libdaemon.a.p").glob("analysis_*.o"))
    assert objects
    called = subprocess.check_output(["nm", "--undefined-only", "-j", *objects], text=True).split()
    assert list(filter(INPUT_AND_OUTPUT.fullmatch, called)) == []
