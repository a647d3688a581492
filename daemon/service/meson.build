# SPDX-License-Identifier: GPL-2.0-or-later
daemon_sources += files(
  'aim.c',
  'commit_loop.c',
  'committer.c',
  'handover.c',
  'loss_check.c',
  'reconfigure.c',
  'signals.c',
  'stack_throttle.c',
  'tamper_check.c',
  'wait_notice.c',
)
