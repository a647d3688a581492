# SPDX-License-Identifier: GPL-2.0-or-later
"""The last release, built from the repository's history, for tests of what it promised."""

import fcntl
import subprocess
from pathlib import Path

from vm import paths, product

COMMIT = "a08f75e73cc23373a611b0234f94e11471b8aa68"
# It needs these, and the guest does not have them.
LIBRARIES = [f"/usr/lib/x86_64-linux-gnu/lib{name}.so.1" for name in ("inih", "tracecmd")]


def build():
    """Returns the folder with its ipid and ipictl."""
    subprocess.run([paths.TOP / "tools/deps", "release"], check=True)
    top = paths.CACHE / "release" / COMMIT
    top.mkdir(parents=True, exist_ok=True)
    with (top / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (top / "built").exists():
            command = ["git", "-C", paths.TOP, "archive", COMMIT]
            source = subprocess.run(command, capture_output=True, check=False)
            assert source.returncode == 0, f"this needs a clone with its history: {source.stderr}"
            subprocess.run(["tar", "-C", top, "-x"], input=source.stdout, check=True)
            subprocess.run([top / "tools/build", "normal"], check=True)
            (top / "built").touch()
    return top / "build/normal"


def install(guest):
    """In place of this build. product.install() puts this build back."""
    folder = build()
    for library in LIBRARIES:
        guest.put(Path(library), library)
    product.install(guest, folder)


def released_part(new, old):
    """A later version may add keys. The size of the file is not a part of the answer."""
    if isinstance(new, dict) and isinstance(old, dict):
        part = {key: released_part(new[key], old[key]) for key in old.keys() & new.keys()}
        return part | {key: old[key] for key in old.keys() & {"database_bytes"}}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(released_part, new, old))
    return new
