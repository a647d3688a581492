# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the guest's pieces are on the host."""

import os
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build/normal"
SANITIZED_BUILD = TOP / "build/sanitized"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ipid"

# Whoever holds LOCK owns RUN, so the names below need not be unique.
# Each of pytest's parallel workers has a guest of its own.
RUN = CACHE / ("machine" + os.environ.get("PYTEST_XDIST_WORKER", ""))
LOCK = RUN.with_suffix(".lock")
SHARE = RUN / "share"
CONSOLE_LOG = RUN / "console.log"
CONSOLE_SOCKET = RUN / "console.sock"
AGENT_SOCKET = RUN / "agent.sock"
QEMU_LOG = RUN / "qemu.log"
DISK = RUN / "disk.qcow2"
# Answers only while `tools/guest up` offers its guest to other commands.
OFFER_SOCKET = RUN / "offer.sock"
