# SPDX-License-Identifier: GPL-2.0-or-later
"""The catalogue's data file and its page."""

import re
import subprocess

from vm.paths import TOP


def test_the_page_is_up_to_date():
    done = subprocess.run([TOP / "tools/causes-doc", "--check"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_no_value_is_cut_by_a_comment_or_taken_for_quoted():
    """The daemon would then say less than the page."""
    text = (TOP / "data/causes.conf").read_text()
    assert re.findall(r"""^\w+=(?:["']|.*[ \t][#;]).*""", text, re.MULTILINE) == []
