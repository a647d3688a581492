# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: tidy.py BUILD CACHE

Runs clang-tidy on every C source of a build, on all cores. A clean result is remembered
under a hash of all that could change it, so only what was touched is checked again.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]


def fingerprint(build: Path, source: Path, command: str, version: bytes) -> str:
    """The same in any checkout, whether or not meson found a compiler cache to put first."""
    words = shlex.split(command)
    first_flag = next(index for index, word in enumerate(words) if word.startswith("-"))
    flags = words[first_flag - 1 : words.index("-MD")]
    # Comments (NOLINT) and macro definitions matter to clang-tidy too.
    text = subprocess.check_output([*flags, "-E", "-P", "-C", "-dD", source], cwd=build)
    configs = (folder / ".clang-tidy" for folder in source.parents)
    settings = b"".join(config.read_bytes() for config in configs if config.exists())
    parts = [version, settings, " ".join(flags).encode(), source.read_bytes(), text]
    # The checkout's path is in each __FILE__, and in some flags.
    return hashlib.sha256(b"\0".join(parts).replace(bytes(TOP) + b"/", b"")).hexdigest()


def is_clean(build: Path, source: Path, stamp: Path) -> bool:
    if stamp.exists():
        return True
    options = ["--quiet", "--warnings-as-errors=*", "--extra-arg=-Wno-unknown-warning-option"]
    done = subprocess.run(
        ["clang-tidy", "-p", str(build), *options, str(source)],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="")
        return False
    stamp.touch()
    return True


def main() -> int:
    build, cache = (Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"])
    commands = {
        (build / entry["file"]).resolve(): entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
    }

    def check(source: Path) -> bool:
        stamp = cache / fingerprint(build, source, commands[source], version)
        return is_clean(build, source, stamp)

    written_by_hand = [source for source in commands if not source.is_relative_to(build)]
    # The largest first, so that no core is left alone with a slow one at the end.
    written_by_hand.sort(key=os.path.getsize, reverse=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(check, written_by_hand))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
