# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands and files, to and from the running guest."""

import json
import shlex
import shutil
import socket
import uuid
from dataclasses import dataclass
from pathlib import Path

from . import paths
from .machines import Machine

# How much longer than a command's own timeout the agent may take to answer.
AGENT_GRACE = 20


class GuestError(Exception):
    """The guest did not boot or answer, or a command in it failed."""


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str


def console_tail(lines: int = 40) -> str:
    return "\n".join(paths.CONSOLE_LOG.read_text(errors="replace").splitlines()[-lines:])


class Guest:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def run(self, command: str, *, timeout: float | None = 60, check: bool = True) -> Result:
        """Runs a script as root under `bash -e -o pipefail`.

        Raises GuestError if time runs out or, with `check`, if the status is not 0.
        """
        request = {"id": uuid.uuid4().hex, "command": command, "timeout": timeout}
        try:
            reply = json.loads(self._exchange(request, timeout and timeout + AGENT_GRACE))
        except OSError as error:
            raise GuestError(f"no answer to `{command}`: {error}\n{console_tail()}") from None
        output = reply["stdout"] + reply["stderr"]
        if reply["status"] is None:
            raise GuestError(f"`{command}` did not end within {timeout} s\n{output}")
        if check and reply["status"] != 0:
            raise GuestError(f"`{command}` exited with {reply['status']}\n{output}")
        return Result(reply["status"], reply["stdout"], reply["stderr"])

    def write(self, path: str, text: str) -> None:
        self.run(
            f"printf %s {shlex.quote(text)} | install -D -m 644 /dev/stdin {shlex.quote(path)}"
        )

    def put(self, source: Path, destination: str) -> None:
        shutil.copy(source, paths.SHARE / "transfer")
        mode = source.stat().st_mode & 0o777
        self.run(f"install -D -m {mode:o} /host/transfer {shlex.quote(destination)}")
        (paths.SHARE / "transfer").unlink()

    def get(self, source: str, destination: Path) -> None:
        self.run(f"cp {shlex.quote(source)} /host/transfer")
        shutil.move(paths.SHARE / "transfer", destination)

    @staticmethod
    def _exchange(request: dict[str, str | float | None], timeout: float | None) -> bytes:
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(timeout)
            channel.connect(str(paths.AGENT_SOCKET))
            channel.sendall(json.dumps(request).encode() + b"\n")
            # The reply to an abandoned request, or the end of one, may come first.
            opening = json.dumps({"id": request["id"]}).encode()[:-1]
            with channel.makefile("rb") as lines:
                for line in lines:
                    if line.startswith(opening):
                        return line
        raise ConnectionError("the guest stopped")
