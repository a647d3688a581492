# SPDX-License-Identifier: GPL-2.0-or-later
"""Shell commands in a minimal Debian root, through tools/clean-root."""

import shlex
import subprocess

from vm import paths


def run(arguments, *commands):
    """Runs each command in turn until one fails. `arguments` are tools/clean-root's."""
    script = " && ".join(shlex.join(["bash", "-o", "pipefail", "-c", each]) for each in commands)
    return subprocess.run(
        [paths.TOP / "tools/clean-root", *arguments.split(), "--", "sh", "-c", script],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


def output(arguments, *commands):
    done = run(arguments, *commands)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
