# SPDX-License-Identifier: GPL-2.0-or-later
"""Marks for guest tests whose workload some machines cannot run. There they are skipped."""

import pytest

X86 = pytest.mark.skip_on("arm64", reason="its IPIs are those of x86-64")
QUEUED_WAKEUPS = pytest.mark.skip_on("6.12-rt", reason="PREEMPT_RT queues no wake-ups")
HUGE_PAGES = pytest.mark.skip_on("6.12-rt", reason="PREEMPT_RT has no transparent huge pages")
STEERING_CALLS = pytest.mark.skip_on("6.12-rt", reason="PREEMPT_RT steers packets to a thread")
SILENT_SANDBOX = pytest.mark.skip_on("arm64", reason="compiling a seccomp filter sends IPIs there")
THREAD_RENAMES = pytest.mark.skip_on("6.18", "tracefs", reason="a rename's event names no thread")
