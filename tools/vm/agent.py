# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs inside the guest: one JSON request a line in on a serial port, one reply a line out."""

import json
import os
import signal
import subprocess
import tempfile
import threading
import tty
from pathlib import Path
from typing import IO

ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/sbin:/usr/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
}


def contents(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="surrogateescape")


def execute(command: str, timeout: float | None) -> dict[str, object]:
    # Files, not pipes: a child left in the background must not hold up the reply.
    with tempfile.TemporaryFile(dir="/run") as out, tempfile.TemporaryFile(dir="/run") as err:
        child = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            cwd="/root",
            env=ENVIRONMENT,
            start_new_session=True,
        )
        # wait(timeout) would poll, which is slow under emulation.
        waiter = threading.Thread(target=child.wait, daemon=True)
        waiter.start()
        waiter.join(timeout)
        status = child.returncode
        if status is None:
            # A child stuck in the kernel survives the signal, so it is not waited for.
            os.killpg(child.pid, signal.SIGKILL)
        return {"status": status, "stdout": contents(out), "stderr": contents(err)}


def answer(line: bytes, port: IO[bytes], port_lock: threading.Lock) -> None:
    request = json.loads(line)
    reply = {"id": request["id"], **execute(request["command"], request["timeout"])}
    with port_lock:
        port.write(b"\n" + json.dumps(reply).encode() + b"\n")
        port.flush()


def main() -> None:
    arguments = dict(word.partition("=")[::2] for word in Path("/proc/cmdline").read_text().split())
    descriptor = os.open("/dev/" + arguments["agent.tty"], os.O_RDWR | os.O_NOCTTY)
    tty.setraw(descriptor)
    port_lock = threading.Lock()
    with open(descriptor, "rb") as requests, open(os.dup(descriptor), "wb") as replies:
        Path("/host/ready").touch()
        for line in requests:
            threading.Thread(target=answer, args=(line, replies, port_lock)).start()


if __name__ == "__main__":
    main()
