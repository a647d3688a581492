# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs commands in a throw-away guest with isolated CPUs.

Each verb uses the guest that `up` keeps running; without one, it boots its own.
A guest starts with the current build installed and the service not yet enabled.
"""

import argparse
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import offer, paths, product, qemu, shell
from .guest import Guest, GuestError
from .machines import DEFAULT_MACHINE, MACHINES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/guest", description=__doc__)
    parser.add_argument("--kernel", choices=MACHINES, default=DEFAULT_MACHINE)
    parser.add_argument("--sanitized", action="store_true", help="install the ASan/UBSan build")
    parser.add_argument("--timeout", type=float, default=600, help="seconds allowed for a command")
    parser.add_argument("--shell", action="store_true", help="end with an interactive shell")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="copy the guest's /host/output here at the end"
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("up", help="boot, and keep the guest for other commands")
    verbs.add_parser("down", help="end the guest that `up` keeps")
    verbs.add_parser("install", help="rebuild, and install into the guest that `up` keeps")
    verbs.add_parser("shell", help="open an interactive shell")
    verbs.add_parser("run", help="run a command").add_argument("words", nargs=argparse.REMAINDER)
    verbs.add_parser("script", help="run a bash script").add_argument("file", type=Path)
    return parser.parse_args()


@contextmanager
def some_guest(arguments: argparse.Namespace) -> Iterator[Guest]:
    if arguments.verb != "up" and (offered := offer.find()):
        yield offered
        return
    if arguments.verb == "install":
        raise GuestError("no guest is up; start one with `tools/guest up`")
    machine = MACHINES[arguments.kernel]
    directory = product.build_for(machine.arch, arguments.sanitized)
    with qemu.boot(machine) as guest:
        product.install(guest, directory)
        yield guest


def run(guest: Guest, command: str, timeout: float) -> int:
    result = guest.run(command, timeout=timeout, check=False)
    for stream, text in ((sys.stdout, result.stdout), (sys.stderr, result.stderr)):
        stream.buffer.write(text.encode(errors="surrogateescape"))
        stream.flush()
    return result.status


def dispatch(arguments: argparse.Namespace) -> int:
    if arguments.verb == "down":
        if not offer.withdraw():
            raise GuestError("no guest is up")
        return 0
    script = arguments.file.read_text() if arguments.verb == "script" else ""
    status = 0
    with some_guest(arguments) as guest:
        if arguments.verb == "up":
            offer.serve(arguments.kernel)
        elif arguments.verb == "install":
            product.install(guest, product.build_for(guest.machine.arch, arguments.sanitized))
        elif arguments.verb in ("run", "script"):
            status = run(guest, script or " ".join(arguments.words), arguments.timeout)
        if arguments.shell or arguments.verb == "shell":
            shell.interact(guest)
        if arguments.output and status == 0:
            shutil.copytree(paths.SHARE / "output", arguments.output, dirs_exist_ok=True)
    return status


def main() -> int:
    try:
        return dispatch(parse_arguments())
    except (GuestError, OSError) as error:
        print(f"guest: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


sys.exit(main())
